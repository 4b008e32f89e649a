//! Secrets that a text gives away by itself: tokens, private keys, URLs and `name=value`.

use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::Regex;
use ttd_format::trace::SecretKind;

use crate::names::{LONGEST_NAME, Rules, SHORTEST_SOUGHT, Suspicion, is_name_byte};

macro_rules! pattern {
    ($name:ident, $pattern:expr) => {
        static $name: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(concat!("(?x-u)", $pattern)).expect("a sound pattern"));
    };
}

pattern!(
    TOKEN,
    r"(?:AKIA|ASIA)[A-Z0-9]{16} | gh[pousr]_[A-Za-z0-9]{20,} | github_pat_\w{20,}
    | glpat-[\w-]{20,} | xox[abeprs]-[\w-]{10,} | [sr]k_(?:live|test)_\w{10,} | whsec_\w{20,}
    | sk-[\w-]{20,} | AIza[\w-]{30,} | ya29\.[\w-]{20,} | pypi-Ag[\w-]{20,}
    | npm_[A-Za-z0-9]{30,} | hf_[A-Za-z0-9]{30,} | SG\.[\w-]{16,}\.[\w-]{16,}
    | eyJ[\w-]{8,}\.eyJ[\w-]{4,}\.[\w-]* | hooks\.slack\.com/services/[\w/]{20,}
    | Bearer\x20[\w.~+/-]{16,}=*"
);
pattern!(URL, r#"://[^\s/:@'"]*:([^\s/'"]+)@"#);
pattern!(KEY_START, r"-----BEGIN[A-Z0-9\x20]*PRIVATE\x20KEY[A-Z\x20]*-----");
pattern!(KEY_LINE, r"(?:\\[rn])*([A-Za-z0-9+/=]+)");
// What follows a name: `= "x"`, `": "x"`, `"] = "x"`, `: str = "x"` or `== "x"`.
pattern!(
    QUOTED,
    r#"^(?: ["']\]?\x20*(?::|==?) | (?::\x20*[\w.\[\]|\x20]+)?\x20*==? | : ) \x20*[bru]?
    (?: "((?:[^"\\\n]|\\.)+)" | '((?:[^'\\\n]|\\.)+)' )"#
);
pattern!(BARE, r#"^=([^\s&;'"(),\[\]\\=][^\s&;'"(),\[\]\\]*)(?:$|[\s&;'"\\])"#);
pattern!(HEADER, r#"^:\x20+([^\r\n\\'"]+)"#);
pattern!(PLACEHOLDER, r"^(?:\$?\{.*\}|%(?:\(\w+\))?[sr]|\$[A-Z_]+|<.*>|\*+|\.\.\.|None)$");

static URL_START: LazyLock<memchr::memmem::Finder<'_>> =
    LazyLock::new(|| memchr::memmem::Finder::new("://"));

/// How far a private key's body, or a quoted value, is followed.
const REACH: usize = 16 << 10;
/// Python and PEM both keep lines shorter than this.
const LINE: usize = 200;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Syntax {
    /// Python, in which what follows `password=` is an expression unless it is quoted.
    Source,
    Data,
}

pub struct Shape {
    pub range: Range<usize>,
    pub kind: SecretKind,
    /// A further line of a secret that is counted already.
    pub is_sequel: bool,
}

/// Leaves out the scheme of an `Authorization` value, so the rest is found elsewhere too.
pub fn credential(value: &[u8]) -> Range<usize> {
    let is_scheme = |scheme: &&[u8]| {
        value.len() > scheme.len() && value[..scheme.len()].eq_ignore_ascii_case(scheme)
    };
    let start = [&b"bearer "[..], b"basic ", b"token "].into_iter().find(is_scheme);
    let start = start.map_or(0, <[u8]>::len);
    start..value.trim_ascii_end().len().max(start)
}

/// A quick test for many texts at once. If it fails, none of them has a shape.
pub fn may_be_in(rules: &Rules, texts: &[u8]) -> bool {
    rules.stems.is_match(texts) || TOKEN.is_match(texts) || URL_START.find(texts).is_some()
}

pub fn find(rules: &Rules, text: &[u8], syntax: Syntax) -> Vec<Shape> {
    let mut shapes = Vec::new();
    if !may_be_in(rules, text) {
        return shapes;
    }
    let mut add = |range: Range<usize>, kind, is_sequel| {
        if !range.is_empty() && !PLACEHOLDER.is_match(&text[range.clone()]) {
            shapes.push(Shape { range, kind, is_sequel });
        }
    };
    for found in TOKEN.find_iter(text) {
        let range = shifted(credential(found.as_bytes()), found.start());
        // These two prefixes also occur in prose, as in `task-` and `Bearer authentication`.
        let is_doubtful = found.as_bytes().starts_with(b"sk-") || range.start > found.start();
        let in_word = text[..found.start()].last().is_some_and(u8::is_ascii_alphabetic)
            && !text[..found.start()].ends_with(b"\\n");
        if !is_doubtful
            || !in_word
                && text[range.clone()].iter().any(|b| b.is_ascii_digit() || b.is_ascii_uppercase())
        {
            add(range, SecretKind::Token, false);
        }
    }
    for password in URL.captures_iter(text).filter_map(|found| found.get(1)) {
        add(password.range(), SecretKind::UrlPassword, false);
    }
    for start in KEY_START.find_iter(text) {
        for (index, line) in key_lines(text, start.end()).into_iter().enumerate() {
            add(line, SecretKind::PrivateKey, index > 0);
        }
    }
    let mut passed = 0;
    for stem in rules.stems.find_iter(text) {
        if stem.start() >= passed {
            let length = |bytes: &mut dyn Iterator<Item = &u8>| {
                bytes.take(LONGEST_NAME).take_while(|byte| is_name_byte(byte)).count()
            };
            let start = stem.start() - length(&mut text[..stem.start()].iter().rev());
            passed = stem.end() + length(&mut text[stem.end()..].iter());
            if let Some(value) = value_after(rules, text, start..passed, syntax) {
                add(value, SecretKind::Named, false);
            }
        }
    }
    shapes
}

fn shifted(range: Range<usize>, by: usize) -> Range<usize> {
    range.start + by..range.end + by
}

/// Line by line, since source code and a `repr` put other things between the lines.
fn key_lines(text: &[u8], start: usize) -> Vec<Range<usize>> {
    let rest = &text[start..text.len().min(start + REACH)];
    let end = memchr::memmem::find(rest, b"-----END");
    let (mut lines, mut follows_line) = (Vec::new(), false);
    for run in KEY_LINE.captures_iter(&rest[..end.unwrap_or(rest.len())]).filter_map(|it| it.get(1))
    {
        let is_line =
            run.len() >= 40 || run.len() >= 16 && Suspicion::IfOpaque.covers(run.as_bytes());
        if is_line || follows_line && run.len() >= SHORTEST_SOUGHT / 2 && end.is_some() {
            lines.push(shifted(run.range(), start));
        }
        follows_line = is_line || follows_line && run.len() == 1;
    }
    lines
}

fn value_after(
    rules: &Rules,
    text: &[u8],
    name: Range<usize>,
    syntax: Syntax,
) -> Option<Range<usize>> {
    let rest = &text[name.end..text.len().min(name.end + REACH)];
    rest.first().filter(|next| b"\"' :=".contains(next))?;
    let mut suspicion = rules.of_name(&text[name.clone()])?;
    let value = if let Some(found) = QUOTED.captures(rest) {
        let value = found.get(1).or(found.get(2))?;
        opens_string(text, name.end + value.start() - 1).then_some(value)?
    } else if syntax == Syntax::Source {
        return None;
    } else if let Some(found) = BARE.captures(rest) {
        found.get(1)?
    } else {
        let name = text[name.clone()].to_ascii_lowercase();
        if !(name.contains(&b'-') || name.ends_with(b"authorization") || name.ends_with(b"cookie"))
        {
            // It may as well be prose, as in `password: too short`.
            suspicion = Suspicion::IfOpaque;
        }
        HEADER.captures(rest)?.get(1)?
    };
    let range = shifted(credential(value.as_bytes()), name.end + value.start());
    suspicion.covers(&text[range.clone()]).then_some(range)
}

/// In `"password=" + word + "&"`, the quote after the name closes a string.
fn opens_string(text: &[u8], quote: usize) -> bool {
    let before = &text[quote.saturating_sub(LINE)..quote];
    let line = memchr::memrchr(b'\n', before).map_or(before, |end| &before[end + 1..]);
    line.len() == LINE || memchr::memchr_iter(text[quote], line).count().is_multiple_of(2)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found(text: &str, syntax: Syntax) -> Vec<&str> {
        let rules = Rules::new(Default::default()).unwrap();
        find(&rules, text.as_bytes(), syntax).into_iter().map(|shape| &text[shape.range]).collect()
    }

    #[test]
    fn finds_values_in_data() {
        for (text, secret) in [
            ("postgres://app:p@ss@db/x", "p@ss"),
            (r#"{"user": "a", "password": "b c"}"#, "b c"),
            ("/x?api_key=abc&page=2", "abc"),
            ("GET /\r\nAuthorization: Basic YTpi\r\nHost: x", "YTpi"),
        ] {
            assert_eq!(found(text, Syntax::Data), [secret]);
        }
    }

    #[test]
    fn leaves_code_alone() {
        for text in [
            r#"url = f"postgres://{user}:{password}@db""#,
            r#"query = "password=" + word + "&x""#,
            r#"input("Password: ") + input("Again: ")"#,
            "connect(password=options.word)",
            r#"token = "+""#,
            "task-runner-for-the-2nd-nightly-build",
        ] {
            assert!(found(text, Syntax::Source).is_empty(), "{text}");
            assert!(found(text, Syntax::Data).is_empty(), "{text}");
        }
    }
}
