//! Secrets that a text gives away by itself.
//!
//! One search finds every clue, and each clue's reader looks only at what is around it. A reader
//! that goes far says how far, and clues of its kind up to there are passed over. So the time is
//! linear in the text.

mod address;
mod commands;
mod line;
mod private_key;
mod spelled;
mod vendors;

use std::ops::Range;

use aho_corasick::{AhoCorasick, AhoCorasickKind, Match};
use rustc_hash::FxHashMap;
use ttd_format::label;
use ttd_format::trace::SecretKind;

use crate::claim::{Claim, Reach};
use crate::encodings::{Base, unescapings};
use crate::error::Result;
use crate::fields::TextKind;
use crate::looks;
use crate::names::Rules;
use crate::python::Literals;
use spelled::Spelled;

const LONGEST_ESCAPE: usize = r"\U0001f600".len();
const SCHEMES: [&str; 5] = ["Bearer ", "Basic ", "Token ", "ApiKey ", "Api-Key "];

pub struct Found {
    pub range: Range<usize>,
    /// What the range holds, less any escapes that had to come off before it could be found.
    pub secret: Vec<u8>,
    pub kind: SecretKind,
    pub claim: Claim,
    /// A further line of a secret that is counted already.
    pub is_sequel: bool,
}

impl Found {
    fn is_for_everywhere(&self) -> bool {
        self.claim.reach(&self.secret) == Some(Reach::Everywhere)
    }
}

#[derive(Clone, Copy)]
enum Clue {
    Name,
    Token(vendors::TokenShape),
    PrivateKey,
    Url,
    Bearer,
    Basic,
    Command(commands::Command),
    /// Another clue, escaped.
    Escaped,
}

/// How long the scheme is that an `Authorization` value starts with.
fn scheme_length(value: &[u8]) -> usize {
    let is_scheme = |scheme: &&str| {
        value.get(..scheme.len()).is_some_and(|it| it.eq_ignore_ascii_case(scheme.as_bytes()))
    };
    SCHEMES.into_iter().find(is_scheme).map_or(0, str::len)
}

/// The part of a named value that is secret: not the spaces around it, nor its scheme.
pub fn credential(value: &[u8], claim: Claim) -> (Range<usize>, Claim) {
    // In a key of random bytes, any may be a space.
    let is_text = str::from_utf8(value).is_ok();
    let trimmed = if is_text { value.trim_ascii() } else { value };
    let end = if is_text { value.trim_ascii_end().len() } else { value.len() };
    let rest = &trimmed[scheme_length(trimmed)..];
    match rest.len() < trimmed.len() && !rest.contains(&b' ') {
        true if claim == Claim::Near => (end - rest.len()..end, Claim::Likely),
        true => (end - rest.len()..end, claim),
        false => (end - trimmed.len()..end, claim),
    }
}

/// Whether it stands for a value, as in a template or a manual, and is not one.
fn is_placeholder(value: &[u8]) -> bool {
    let is_variable = |name: &[u8]| {
        name.iter().all(|&byte| looks::is_word_byte(byte))
            && (looks::is_plain_word(name) || !name.iter().any(u8::is_ascii_lowercase))
    };
    match value {
        [b'$', b'(' | b'{', ..] | [b'{', b'{' | b'%' | b'"' | b'\'', ..] | [b'%', b'(', ..] => {
            !looks::is_random(value) || value.contains(&b' ')
        }
        [b'{', .., b'}'] | [b'<', .., b'>'] | [b'[', .., b']'] => !looks::is_random(value),
        [b'{' | b'<' | b'[' | b'(', name @ ..] if looks::is_plain_word(name) => true,
        [b'$' | b':', name @ ..] | [b'%', name @ .., b'%'] => is_variable(name),
        [b'%', b's' | b'r'] | b"None" => true,
        _ => value.iter().all(|byte| b"*.?xX#-".contains(byte)),
    }
}

pub struct Shapes {
    search: AhoCorasick,
    clues: Vec<Clue>,
}

impl Shapes {
    pub fn new(rules: &Rules) -> Result<Self> {
        let stems = rules.stems.iter().map(String::as_str).chain(spelled::STEMS);
        let (patterns, clues): (Vec<_>, _) = stems
            .map(|stem| (stem, Clue::Name))
            .chain(vendors::all().map(|shape| (shape.start, Clue::Token(shape))))
            .chain(commands::ALL.map(|command| (command.name, Clue::Command(command))))
            .chain([(private_key::CLUE, Clue::PrivateKey), ("://", Clue::Url)])
            .chain([("Bearer ", Clue::Bearer), ("Basic ", Clue::Basic)])
            .chain(["%40", "%3D", "Basic%20"].map(|clue| (clue, Clue::Escaped)))
            .unzip();
        let mut builder = AhoCorasick::builder();
        builder.ascii_case_insensitive(true).kind(Some(AhoCorasickKind::DFA));
        Ok(Self { search: builder.build(patterns)?, clues })
    }

    /// If not, the text gives no secret away, and is no secret-like name.
    pub fn has_clue(&self, text: &[u8]) -> bool {
        // The name of every asyncio task has `sk-` in it.
        let is_clue = |hit: Match| match self.clues[hit.pattern().as_usize()] {
            Clue::Token(shape) => {
                let before = &text[hit.start().saturating_sub(LONGEST_ESCAPE)..hit.start()];
                let may_follow_escape = before.iter().any(|byte| b"\\%".contains(byte));
                may_follow_escape || shape.head(text, hit.start()).is_some()
            }
            _ => true,
        };
        self.search.is_match(text) && self.search.find_overlapping_iter(text).any(is_clue)
            || address::without_scheme(text).next().is_some()
    }

    pub fn find(&self, rules: &Rules, text: &[u8], kind: TextKind) -> Vec<Found> {
        match kind {
            _ if !self.has_clue(text) => Vec::new(),
            TextKind::Value => self.in_value(rules, text),
            TextKind::Name | TextKind::Path => {
                self.in_value(rules, text).into_iter().filter(Found::is_for_everywhere).collect()
            }
            TextKind::Source | TextKind::Constant => self.in_python(rules, text, kind),
            TextKind::Number => Vec::new(),
        }
    }

    fn in_value(&self, rules: &Rules, text: &[u8]) -> Vec<Found> {
        let mut all = self.read(rules, text, None);
        for layer in unescapings(text) {
            all.sort_by_key(|found| found.range.start);
            let sure = all.iter().filter(|found| found.claim >= Claim::Secret);
            let ends = sure.scan(0, |end, found| {
                *end = found.range.end.max(*end);
                Some((found.range.start, *end))
            });
            let ends = Vec::from_iter(ends);
            for found in self.read(rules, &layer.bytes, None) {
                let range = layer.origin(found.range.clone());
                // Without its escapes, `a%26b` would seem to end at the `&`.
                let earlier = ends[..ends.partition_point(|it| it.0 <= range.start)].last();
                if earlier.is_none_or(|it| it.1 < range.end) || found.is_for_everywhere() {
                    all.push(Found { range, ..found });
                }
            }
        }
        all
    }

    fn in_python(&self, rules: &Rules, text: &[u8], kind: TextKind) -> Vec<Found> {
        let literals = Literals::of(text);
        let mut all = match kind {
            TextKind::Source => self.read(rules, text, Some(&literals)),
            _ => Vec::new(),
        };
        for whole in literals.0.iter().map(|literal| &literal.whole) {
            let inside = self.find(rules, &text[whole.clone()], TextKind::Value).into_iter();
            all.extend(inside.map(|found| {
                let range = found.range.start + whole.start..found.range.end + whole.start;
                Found { range, ..found }
            }));
        }
        // What has an f-string's field in it is a template, of which only a random part is secret.
        let mut found = Vec::new();
        for it in all {
            if it.claim == Claim::Certain || literals.around(&it.range).is_some() {
                found.push(it);
                continue;
            }
            for range in literals.text_within(it.range) {
                let (secret, claim) = (text[range.clone()].to_vec(), Claim::IfRandom);
                found.push(Found { range, secret, claim, ..it });
            }
        }
        found
    }

    /// With `literals`, the text is Python, and what is inside those is left for later.
    fn read(&self, rules: &Rules, text: &[u8], literals: Option<&Literals>) -> Vec<Found> {
        let mut reading = Reading { text, all: Vec::new() };
        let (mut names_passed, mut passed) = (0, FxHashMap::default());
        for hit in self.search.find_overlapping_iter(text) {
            let (at, number) = (hit.start(), hit.pattern().as_usize());
            if passed.get(&number).is_some_and(|&end| at < end) {
                continue;
            }
            let read_to = match self.clues[number] {
                Clue::Name if at < names_passed => at,
                Clue::Name => {
                    let name = spelled::name_around(text, at);
                    names_passed = name.end;
                    let values = Spelled::new(rules, text, literals, name).map(|it| it.values());
                    for (range, claim) in values.into_iter().flatten() {
                        // A short text that is no secret may have another name in it.
                        let is_long = range.len() > 256 && !text[range.clone()].contains(&b' ');
                        if reading.add(range.clone(), SecretKind::Named, claim) || is_long {
                            names_passed = names_passed.max(range.end);
                        }
                    }
                    at
                }
                Clue::Token(shape) => {
                    let (token, end) = shape.read(text, at);
                    token.map(|token| reading.add(token, SecretKind::Token, Claim::Certain));
                    end
                }
                Clue::PrivateKey => {
                    let (lines, end) = private_key::lines(text, at);
                    reading.add_key(lines);
                    end
                }
                _ if literals.is_some() => at,
                Clue::Url => reading.add_passwords(address::in_url(text, at)).unwrap_or(at),

                Clue::Bearer | Clue::Basic => {
                    reading.add_after_scheme(hit.end(), matches!(self.clues[number], Clue::Basic))
                }
                Clue::Command(command) => command.password(text, at).map_or(at, |password| {
                    reading.add(password.clone(), SecretKind::Named, Claim::Secret);
                    password.end
                }),
                Clue::Escaped => at,
            };
            if read_to > hit.end() {
                passed.insert(number, read_to);
            }
        }
        if literals.is_none() {
            reading.add_passwords(address::without_scheme(text).map(Some));
        }
        reading.all
    }
}

struct Reading<'a> {
    text: &'a [u8],
    all: Vec<Found>,
}

impl Reading<'_> {
    /// Says whether it is a secret.
    fn add(&mut self, range: Range<usize>, kind: SecretKind, claim: Claim) -> bool {
        let (part, claim) = credential(&self.text[range.clone()], claim);
        let range = range.start + part.start..range.start + part.end;
        let secret = &self.text[range.clone()];
        let is_secret =
            claim.reach(secret).is_some() && !is_placeholder(secret) && !label::is_in(secret);
        if is_secret {
            self.all.push(Found { range, secret: secret.to_vec(), kind, claim, is_sequel: false });
        }
        is_secret
    }

    fn add_key(&mut self, lines: Vec<Range<usize>>) {
        for (index, range) in lines.into_iter().enumerate() {
            let (secret, kind) = (self.text[range.clone()].to_vec(), SecretKind::PrivateKey);
            // A short last line could be any word.
            let claim = if secret.len() < 16 { Claim::Near } else { Claim::Certain };
            self.all.push(Found { range, secret, kind, claim, is_sequel: index > 0 });
        }
    }

    /// Says where the last of them ends.
    fn add_passwords(
        &mut self,
        values: impl IntoIterator<Item = Option<(Range<usize>, Claim)>>,
    ) -> Option<usize> {
        let mut end = None;
        for (range, claim) in values.into_iter().flatten() {
            end = Some(range.end);
            self.add(range, SecretKind::UrlPassword, claim);
        }
        end
    }

    /// Says where the credentials end. `Bearer` and `Basic` are also words of prose.
    fn add_after_scheme(&mut self, start: usize, is_basic: bool) -> usize {
        let fits = |byte: &&u8| looks::is_word_byte(**byte) || b"-.~+/=|".contains(byte);
        let run = &self.text[start..][..self.text[start..].iter().take_while(fits).count()];
        let run = run.trim_suffix(b".");
        let is_login = || {
            let login = Base::Base64.decode(run);
            login.contains(&b':') && looks::is_printable(&login)
        };
        if if is_basic { is_login() } else { looks::is_opaque(run) } {
            self.add(start..start + run.len(), SecretKind::Token, Claim::Secret);
        }
        start + run.len()
    }
}

#[cfg(test)]
mod tests;
