//! Values that a text spells out beside a secret-like name.
//!
//! The name is found first. What joins it to its value says which of a few forms it is in:
//!
//! | Form | As in |
//! | --- | --- |
//! | Assigned | `name = value`, `"name": "value"` |
//! | Element | `<name>value</name>` |
//! | Labelled | `name="name" value="value"`, and a part of a multipart body |
//! | Paired | `("name", "value")` |
//! | Adjacent | `--name value`, `NAME 'value'`, and netrc |

use std::ops::Range;

use super::line::{self, Bare, Lead, skip_spaces};
use crate::claim::Claim;
use crate::looks::{self, is_among};
use crate::names::{self, LONGEST_NAME, Rules, is_name_byte};
use crate::python::Literals;

/// Parts of the names that count only in a text, beside those of [`Rules::stems`].
pub const STEMS: [&str; 4] = ["sig=", "signature=", "code=", "identified "];
/// How far past a name its value may start, or a bracket may close.
const NEARBY: usize = 256;
const LONGEST_ELEMENT: usize = 8 << 10;
/// The most lines of an indented block that are read for one name.
const MOST_LINES: usize = 64;
/// What documentation, annotations and settings have where a value could be.
const NOT_VALUES: &str = "any argument bool bytes false flag int nil none null option optional \
    required secretstr str string text true undefined";

pub type Values = Vec<(Range<usize>, Claim)>;

/// One name in a text.
#[derive(Clone)]
pub struct Spelled<'a> {
    text: &'a [u8],
    /// Those of Python code, where nothing else is a value.
    literals: Option<&'a Literals>,
    pub name: Range<usize>,
    claim: Claim,
}

/// The name that has a stem at `at`.
pub fn name_around(text: &[u8], at: usize) -> Range<usize> {
    let length = |bytes: &mut dyn Iterator<Item = &u8>| {
        bytes.take(LONGEST_NAME).take_while(|byte| is_name_byte(byte)).count()
    };
    at - length(&mut text[..at].iter().rev())..at + length(&mut text[at..].iter())
}

impl<'a> Spelled<'a> {
    pub fn new(
        rules: &Rules,
        text: &'a [u8],
        literals: Option<&'a Literals>,
        name: Range<usize>,
    ) -> Option<Self> {
        let (before, word) = (text[..name.start].last(), &text[name.clone()]);
        // After an escape, the name is read once the text is unescaped.
        if !text.get(name.end).is_some_and(|next| b"\"'`]=:>< \t(\r\n".contains(next))
            || matches!(text[..name.start], [.., b'\\'] | [.., b'\\', b'"' | b'\''])
        {
            return None;
        }
        let signs = || {
            let last = looks::words(word).last()?;
            let is_in_query = matches!(before, Some(b'?' | b'&'));
            (is_among("sig signature", last) || is_in_query && is_among("key code", word))
                .then_some(Claim::IfRandom)
                .filter(|_| text[name.end] == b'=' && literals.is_none())
        };
        let is_sql = word.eq_ignore_ascii_case(b"identified").then_some(Claim::Secret);
        let claim = rules.of_name(word).or_else(signs).or(is_sql)?;
        Some(Self { text, literals, name, claim })
    }

    pub fn values(&self) -> Values {
        let is_quoted = b"\"'`".contains(&self.text[self.name.end])
            && self.text[..self.name.start].ends_with(&[self.text[self.name.end]]);
        let mut at = self.name.end + usize::from(is_quoted);
        let is_subscript = self.text[at..].starts_with(b"]");
        at += usize::from(is_subscript);
        let is_data = self.literals.is_none();
        None.or_else(|| self.is_labelled(is_quoted).then(|| self.labelled(at))?)
            .or_else(|| self.assigned(at, is_quoted, is_subscript))
            .or_else(|| (is_quoted && !is_subscript).then(|| self.paired(at))?)
            .or_else(|| is_data.then(|| self.element())?)
            .or_else(|| (!is_quoted).then(|| self.called(at))?)
            .or_else(|| (is_data && !is_quoted).then(|| self.adjacent(at))?)
            .unwrap_or_default()
    }

    fn word(&self) -> &'a [u8] {
        &self.text[self.name.clone()]
    }

    fn after(&self, at: usize, wanted: &str) -> Option<usize> {
        let found = self.text.get(at..at + wanted.len())?;
        found.eq_ignore_ascii_case(wanted.as_bytes()).then_some(at + wanted.len())
    }

    fn nearby(&self, at: usize) -> &'a [u8] {
        &self.text[at..self.text.len().min(at + NEARBY)]
    }

    fn skip_whitespace(&self, at: usize) -> usize {
        at + self.nearby(at).iter().take_while(|byte| byte.is_ascii_whitespace()).count()
    }

    /// The content of a string that starts at `at`. `outer` is the quote of one that it is in.
    fn string(&self, at: usize, outer: Option<u8>) -> Option<Range<usize>> {
        let escapes = self.nearby(at).iter().take_while(|byte| **byte == b'\\').count();
        if escapes > 0 && matches!(self.text.get(at + escapes), Some(b'"' | b'\'')) {
            // It is read once the text is unescaped.
            return Some(at..at);
        }
        let prefix = self.text[at..].iter().take(2).take_while(|it| b"bfruEN".contains(it));
        let at = at + prefix.count();
        let quote = *self.text.get(at).filter(|quote| b"\"'`".contains(quote))?;
        if let Some(literals) = self.literals {
            return literals.starting_at(at).map(|literal| literal.content.clone());
        }
        // In `"password=" + word + "&"`, the quote closes a string.
        let may_close = self.text.get(at + 1).is_none_or(|next| b" \n),+%.]};".contains(next));
        if outer == Some(quote) && may_close {
            return Some(at..at);
        }
        let (content, is_closed) = line::quoted(self.text, at);
        // A password may start with a quote, or a `repr` be cut short.
        let is_value = is_closed || looks::is_random(&self.text[content.clone()]);
        Some(if is_value { content } else { at..at })
    }

    fn assigned(&self, at: usize, is_quoted: bool, is_subscript: bool) -> Option<Values> {
        let joint_at = skip_spaces(self.text, at);
        let mut joints = ["=>", "==", "!=", ":=", "=", ":"].into_iter();
        let (joint, mut end) = joints.find_map(|it| Some((it, self.after(joint_at, it)?)))?;
        if joint == ":" && !is_quoted {
            let is_type = |byte: &&u8| is_name_byte(byte) || b" []|,".contains(byte);
            let default = end + self.nearby(end).iter().take_while(is_type).count();
            let is_annotated = |&after: &usize| {
                self.text[..default].ends_with(b" ")
                    && self.string(skip_spaces(self.text, after), None).is_some()
            };
            match self.after(default, "=").filter(is_annotated) {
                Some(after) => end = after,
                None if self.literals.is_some() => return None,
                None => {}
            }
        }
        let is_spaced = joint == ":" || joint_at > at || self.literals.is_some();
        let start = if is_spaced { skip_spaces(self.text, end) } else { end };
        // A subscript, as in `user[password]=`, is the end of its name.
        let name_start = match self.name.start.checked_sub(1 + usize::from(is_quoted)) {
            Some(bracket) if is_subscript => name_around(self.text, bracket).start,
            _ => self.name.start - usize::from(is_quoted),
        };
        let quote = line::open_quote(self.text, name_start);
        if let Some(string) = self.string(start, quote) {
            return Some(vec![(string, self.claim)]);
        }
        let mut values = self.bracketed(start);
        if self.literals.is_none() {
            let lead = if is_quoted { Lead::Bracket } else { Lead::of(self.text, name_start) };
            // A password may start with `=` or `>`.
            let (joint, start) = match joint {
                "==" | "=>" if !is_spaced => ("=", joint_at + 1),
                _ => (joint, start),
            };
            values.extend(self.unquoted(start, joint, is_spaced, lead, quote));
        }
        Some(values)
    }

    /// The strings in a list, a table or a call such as `SecretStr("…")`, which are only near.
    fn bracketed(&self, start: usize) -> Values {
        let nearby = self.nearby(start);
        let mut at = nearby.iter().take_while(|byte| is_name_byte(byte)).count();
        let mut values = Values::new();
        if self.claim < Claim::Near || !self.opens_list(start + at) {
            return values;
        }
        while nearby.get(at).is_some_and(|byte| !b")]}".contains(byte)) {
            let is_quote = b"\"'".contains(&nearby[at]);
            let string = is_quote.then(|| self.string(start + at, None)).flatten();
            at = string.as_ref().map_or(at, |string| string.end - start) + 1;
            values.extend(string.map(|string| (string, Claim::IfRandom)));
        }
        values
    }

    /// A password may have a bracket in it too, but no string after that.
    fn opens_list(&self, at: usize) -> bool {
        self.text.get(at).is_some_and(|bracket| b"([{".contains(bracket))
            && self.string(self.skip_whitespace(at + 1), None).is_some()
    }

    fn unquoted(
        &self,
        start: usize,
        joint: &str,
        is_spaced: bool,
        lead: Lead,
        quote: Option<u8>,
    ) -> Values {
        let (text, word) = (self.text, self.word());
        if let Some(values) = self.in_block(start, joint).or_else(|| self.in_braces(start, lead)) {
            return values;
        }
        let is_variable = !word.iter().any(u8::is_ascii_lowercase);
        let separators: &[u8] = match joint {
            ":" => b",;",
            _ if is_spaced => b"",
            // A line of a `.env` file has no second field, but a command's may.
            _ if is_variable && lead == Lead::Line => b"; ",
            _ => b"&;, ",
        };
        let is_weak = self.claim < Claim::Near && lead != Lead::Query;
        let extent = if is_weak { Lead::Words } else { lead };
        let bare = Bare { lead: extent, quote, separators, joint: joint.as_bytes()[0] };
        let scheme = super::scheme_length(&text[start..]);
        let range = start..bare.value(text, start + scheme).end;
        let value = &text[range.clone()];

        let is_indented = line::before(text, self.name.start).starts_with(b" ");
        let is_argument = is_indented && text[range.end..].starts_with(b",");
        let is_setting = match lead {
            Lead::Line => !is_argument && ["=", ":"].contains(&joint),
            Lead::Query | Lead::Semicolon | Lead::Words => !is_spaced && joint == "=",
            // YAML's flow style.
            Lead::Bracket => joint == ":" && line::before(text, self.name.start).contains(&b'{'),
        };
        let may_be_prose = is_spaced || is_indented && lead == Lead::Line || !is_setting;
        let first_word = value.split(|byte| *byte == b' ').next().unwrap_or(value);
        let is_value = match () {
            () if may_be_prose && is_code(value, joint) => false,
            () if scheme > 0 || looks::is_random(value) => true,
            () if is_among(NOT_VALUES, first_word) => false,
            // Documentation and messages have a colon where INI has `=`.
            () if (joint == ":" || !is_setting) && looks::is_sentence(value) => {
                looks::words(word).any(|word| is_among("passphrase", word))
                    && is_setting
                    && !value.ends_with(b".")
            }
            () if self.claim < Claim::Secret => looks::is_opaque(value) || value.contains(&b'='),
            () => is_setting || !looks::is_plain_word(value),
        };
        // What is no value may still have a name in it, so only a long one is passed over.
        let claim = if is_value { self.claim } else { Claim::IfRandom };
        let is_passed = is_value || value.len() > NEARBY && !value.contains(&b' ');
        Vec::from_iter(is_passed.then_some((range, claim)))
    }

    /// YAML's block scalars, and the mapping under a name such as `secrets`.
    fn in_block(&self, start: usize, joint: &str) -> Option<Values> {
        let is_sign = |byte: &&u8| b"|>+-".contains(byte);
        let end = start + self.text[start..].iter().take(2).take_while(is_sign).count();
        if joint != ":" || !b"\r\n".contains(self.text.get(end)?) {
            return None;
        }
        let is_read = |line: &Range<usize>| {
            end > start
                || self.claim >= Claim::Near && self.text.get(line.start).is_some_and(is_name_byte)
        };
        let lines = line::block(self.text, self.name.start, end).take(MOST_LINES);
        let value = |line: Range<usize>| {
            if end > start {
                return (line, self.claim);
            }
            let text = &self.text[line.clone()];
            let last = line.start + memchr::memrchr(b' ', text).map_or(0, |space| space + 1);
            (self.string(last, None).unwrap_or(last..line.end), Claim::IfRandom)
        };
        Some(lines.take_while(is_read).map(value).collect())
    }

    /// ODBC's quotes, in which a brace is doubled.
    fn in_braces(&self, start: usize, lead: Lead) -> Option<Values> {
        let content = self.nearby(start).strip_prefix(b"{")?;
        let mut length = 0;
        while content.get(length)? != &b'}' || content.get(length + 1) == Some(&b'}') {
            length += if content[length] == b'}' { 2 } else { 1 };
        }
        let is_odbc = lead == Lead::Semicolon || content.get(length + 1) == Some(&b';');
        let mut words = looks::words(&content[..length]);
        let is_template = words.any(|word| is_among("pass passwd password pw pwd secret", word))
            && looks::is_plain_word(&content[..length]);
        (is_odbc && !is_template).then(|| vec![(start + 1..start + 1 + length, self.claim)])
    }

    fn element(&self) -> Option<Values> {
        let before = &self.text[..self.name.start];
        let tag = match before.strip_suffix(b":") {
            Some(prefixed) => name_around(self.text, prefixed.len()).start,
            None => before.len(),
        };
        self.text[..tag].ends_with(b"<").then(|| self.content(self.name.end).unwrap_or_default())
    }

    /// The text between the end of the tag that has `at` and a closing tag.
    fn content(&self, at: usize) -> Option<Values> {
        let start = at + memchr::memchr(b'>', self.nearby(at))? + 1;
        if let Some(start) = self.after(self.skip_whitespace(start), "<![CDATA[") {
            let length = memchr::memmem::find(self.nearby(start), b"]]>")?;
            return Some(vec![(start..start + length, self.claim)]);
        }
        let end = start
            + memchr::memchr(
                b'<',
                &self.text[start..self.text.len().min(start + LONGEST_ELEMENT)],
            )?;
        self.after(end, "</").map(|_| vec![(start..end, self.claim)])
    }

    /// Whether the name is itself the value of something like `name=`.
    fn is_labelled(&self, is_quoted: bool) -> bool {
        let before = line::before(self.text, self.name.start - usize::from(is_quoted));
        let Some((b'=' | b':' | b'>', label)) = before.trim_ascii_end().split_last() else {
            return false;
        };
        let label = label.trim_ascii_end().trim_suffix(b"\"").trim_suffix(b"'");
        let label = &label[name_around(label, label.len()).start..];
        looks::words(label).last().is_some_and(|word| is_among("name key", word))
    }

    fn labelled(&self, at: usize) -> Option<Values> {
        let nearby = self.nearby(at);
        let lead = line::before(self.text, self.name.start);
        if memchr::memmem::find(lead, b"form-data;").is_some() {
            // With its line ends escaped, the next blank line is in some other text.
            nearby.first().filter(|next| b"\r\n;".contains(next))?;
            let blank = [&b"\r\n\r\n"[..], b"\n\n"].into_iter();
            let mut ends =
                blank.filter_map(|it| Some(memchr::memmem::find(nearby, it)? + it.len()));
            let start = at + ends.next()?;
            return Some(vec![(start..line::end(self.text, start), self.claim)]);
        }
        // Up to the end of the pair, or the next one's label.
        let mut place = 0;
        while let Some(byte) = nearby.get(place).filter(|byte| !b"})".contains(byte)) {
            let length = nearby[place..].iter().take_while(|it| is_name_byte(it)).count();
            let name = at + place..at + place + length;
            let is_closing = nearby[..place].ends_with(b"</");
            match looks::words(&self.text[name.clone()]).last() {
                _ if *byte == b'>' && nearby[..place].ends_with(b"/") => break,
                // As in `<property name="password">…</property>`.
                _ if *byte == b'>' && place == 0 => {
                    if let Some(values) = self.content(at) {
                        return Some(values);
                    }
                }
                Some(word) if is_among("name key", word) && !is_closing => break,
                Some(word)
                    if is_among("value", word)
                        || is_among("string", word) && nearby[..place].ends_with(b"<") =>
                {
                    let value = Self { name, ..self.clone() };
                    return self.text.get(value.name.end).map(|_| value.values());
                }
                _ => {}
            }
            place += length.max(1);
        }
        None
    }

    fn paired(&self, at: usize) -> Option<Values> {
        let start = self.skip_whitespace(self.after(at, ",")?);
        let value = self.string(start, None)?;
        let lead = self.text[..self.name.start - 1].trim_suffix(b"b");
        let lead = lead[lead.len().saturating_sub(NEARBY)..].trim_ascii_end();
        let after = self.nearby(self.text.len().min(value.end + 1)).trim_prefix(b",");
        let is_pair = matches!(lead.last(), Some(b'(' | b'['))
            && matches!(after.trim_ascii_start().first(), Some(b')' | b']'));

        let claim = names::of_neighbour(self.word(), self.claim, &self.text[value.clone()])?;
        (is_pair || self.word().starts_with(b"--")).then(|| vec![(value, claim)])
    }

    /// SQL's `PASSWORD('…')`. Any other function may take the name of a secret, or a prompt.
    fn called(&self, at: usize) -> Option<Values> {
        let value = self.string(self.after(at, "(")?, None)?;
        Some(vec![(value, if self.word() == b"PASSWORD" { self.claim } else { Claim::IfRandom })])
    }

    fn adjacent(&self, at: usize) -> Option<Values> {
        let (text, word) = (self.text, self.word());
        let quote = line::open_quote(text, self.name.start);
        let bare = Bare { lead: Lead::Words, quote, separators: b"", joint: 0 };
        let next_word = |at: usize| {
            let start = skip_spaces(text, at);
            let length = self.nearby(start).iter().take_while(|it| is_name_byte(it)).count();
            start..start + length
        };
        let mut start = Some(skip_spaces(text, at)).filter(|start| *start > at)?;
        if word.eq_ignore_ascii_case(b"identified") {
            // `IDENTIFIED WITH plugin BY '…'`
            let words = std::iter::successors(Some(next_word(at)), |it| Some(next_word(it.end)));
            let by = words.take(3).find(|word| is_among("by", &text[word.clone()]))?;
            let start = skip_spaces(text, by.end);
            let unquoted = || (word == b"IDENTIFIED").then(|| bare.value(text, start));
            let value = self.string(start, quote).or_else(unquoted)?;
            let is_sql = word == b"IDENTIFIED" || is_in_sql(line::before(text, at));
            return Some(vec![(value, if is_sql { Claim::Secret } else { Claim::IfRandom })]);
        }
        if is_among("is was", &text[next_word(at)]) {
            start = skip_spaces(text, next_word(at).end);
        }
        let is_option = word.starts_with(b"-") && word.len() > 2;
        let before = line::before(text, self.name.start);
        if let Some(string) = self.string(start, quote) {
            let is_sure = is_option || is_in_sql(before) || before.trim_ascii().is_empty();
            let claim = if is_sure { self.claim } else { self.claim.min(Claim::IfOpaque) };
            return Some(vec![(string, claim)]);
        }
        let range = bare.value(text, start);
        let value = &text[range.clone()];
        let is_help = looks::is_plain_word(value)
            && (!value.iter().any(u8::is_ascii_lowercase)
                || is_among(NOT_VALUES, value)
                || looks::is_sentence_word(value));
        let claim = match () {
            () if is_help => return None,
            () if is_option => names::of_neighbour(word, self.claim, value)?,
            () if self.is_in_netrc(range.end) => self.claim,
            () if is_among("requirepass masterauth", word) || before == b"ENV " => self.claim,
            () if !value.first().is_some_and(u8::is_ascii_alphanumeric) => return None,
            () if self.claim >= Claim::Secret => Claim::IfOpaque,
            () => Claim::IfRandom,
        };
        Some(vec![(range, claim)])
    }

    fn is_in_netrc(&self, value_end: usize) -> bool {
        let before = &self.text[self.name.start.saturating_sub(NEARBY)..self.name.start];
        let mut words = before.rsplit(u8::is_ascii_whitespace).filter(|word| !word.is_empty());
        let (previous, keyword) = (words.next().unwrap_or_default(), words.next());
        let is_keyword = |word: &[u8]| is_among("machine login account", word);
        let is_end = |byte: &u8| b"\r\n\"'\\".contains(byte);
        let after = self.nearby(value_end).split(is_end).next().unwrap_or_default();
        let next = after.trim_ascii().split(|byte| *byte == b' ').next().unwrap_or_default();
        self.word() == b"password"
            && keyword.and_then(|word| looks::words(word).last()).is_some_and(is_keyword)
            && !looks::is_sentence_word(previous)
            && (next.len() <= 1 || is_keyword(next))
    }
}

fn is_in_sql(before: &[u8]) -> bool {
    looks::words(before).any(|word| is_among("create alter grant", word))
}

/// Tracebacks and documentation quote code, as in `password = options.get("word")`.
fn is_code(value: &[u8], joint: &str) -> bool {
    let is_part = |byte: &&u8| looks::is_word_byte(**byte) || **byte == b'.';
    let (head, rest) = value.split_at(value.iter().take_while(is_part).count());
    let is_name =
        head.first().is_some_and(|first| !first.is_ascii_digit()) && !looks::is_random(head);
    match rest {
        [b'(' | b'['] => is_name,
        [b'(' | b'[', b'"' | b'\'', ..] => is_name,
        [b'(' | b'[', ..] => is_name && !looks::is_random(value),
        [] | [b' ', ..] => is_name && joint != ":" && head.contains(&b'.'),
        _ => false,
    }
}
