//! Where a value ends. What stands before its name says which syntax it is in.

use std::ops::Range;

use crate::looks::{self, is_among};
use crate::names::is_name_byte;

/// How far back a line is read.
const LOOKBACK: usize = 256;
/// How far back the start of a string is sought.
const LONGEST_STRING: usize = 4096;
/// Words that leave a name at the start of its line.
const LINE_STARTS: &str = "export set - # ; > < *";

/// The part of its line that comes before `at`.
pub fn before(text: &[u8], at: usize) -> &[u8] {
    let before = &text[at.saturating_sub(LOOKBACK)..at];
    memchr::memrchr(b'\n', before).map_or(before, |end| &before[end + 1..])
}

/// Where the line that has `at` ends.
pub fn end(text: &[u8], at: usize) -> usize {
    memchr::memchr2(b'\n', b'\r', &text[at..]).map_or(text.len(), |length| at + length)
}

pub fn skip_spaces(text: &[u8], at: usize) -> usize {
    at + text[at..].iter().take(LOOKBACK).take_while(|byte| b" \t".contains(byte)).count()
}

/// The quote of the string that `at` seems to be in, as in a `repr` or in JSON.
pub fn open_quote(text: &[u8], at: usize) -> Option<u8> {
    // Once it is unescaped, a string has several lines.
    let before = &text[at.saturating_sub(LONGEST_STRING)..at];
    let opening = |quote| {
        let places = memchr::memrchr_iter(quote, before).take(16);
        let mut closed = 0;
        for at in places.filter(|&at| !before[..at].ends_with(b"\\")) {
            let prefix = before[..at].iter().rev().take(2).take_while(|it| b"bfru".contains(it));
            // A string may start with another.
            let other = if quote == b'"' { b"'" } else { b"\"" };
            let lead = before[..at - prefix.count()].trim_suffix(other).last();
            match lead.is_none_or(|lead| b" \t\n=:,([{".contains(lead)) {
                true if closed == 0 => return Some((at, quote)),
                true => closed -= 1,
                false => closed += 1,
            }
        }
        None
    };
    opening(b'"').max(opening(b'\'')).map(|(_, quote)| quote)
}

/// The content of the string whose opening quote is at `at`, and whether it is closed.
pub fn quoted(text: &[u8], at: usize) -> (Range<usize>, bool) {
    let quote = text[at];
    if text[at..].starts_with(&[quote; 3])
        && let Some(length) = memchr::memmem::find(&text[at + 3..], &[quote; 3])
    {
        return (at + 3..at + 3 + length, true);
    }
    let (mut end, mut may_end) = (at + 1, None);
    loop {
        match text[end..] {
            // With no other end, a quote that seemed escaped was not. In SQL a backslash is plain.
            [] | [b'\n', ..] => {
                return (at + 1..may_end.unwrap_or(end), may_end.is_some());
            }
            [b'\\', next, ..] if next != b'\n' => {
                may_end = if next == quote { Some(end + 1) } else { may_end };
                end += 2;
            }
            [b'\'', b'"', b'\'', b'"', b'\'', ..] if quote == b'\'' => end += 5,
            [b'\'', b'\\', b'\'', b'\'', ..] if quote == b'\'' => end += 4,
            // SQL, YAML and CSV double a quote.
            [one, two, _, ..] if one == quote && two == quote => {
                may_end = Some(end);
                end += 2;
            }
            [one, ..] if one == quote => return (at + 1..end, true),
            _ => end += 1,
        }
    }
}

/// What comes before a name.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Lead {
    /// Nothing: INI, YAML, `.env` or a header.
    Line,
    /// `?` or `&`.
    Query,
    /// `;`, as in ODBC.
    Semicolon,
    /// A space or a bare comma: a command, a log line or libpq's settings.
    Words,
    /// A bracket or a comma and a space: a `repr`, or code.
    Bracket,
}

impl Lead {
    pub fn of(text: &[u8], name: usize) -> Self {
        let before = before(text, name);
        match (before.last(), before.trim_ascii()) {
            (None | Some(b'"' | b'\''), _) | (_, []) => Self::Line,
            (_, word) if is_among(LINE_STARTS, word.trim_prefix(b"\"").trim_prefix(b"'")) => {
                Self::Line
            }
            (Some(b'?' | b'&'), _) => Self::Query,
            (Some(b','), _) => Self::Words,
            (_, [.., b';']) => Self::Semicolon,
            (_, [.., b'(' | b'[' | b'{' | b',']) => Self::Bracket,
            _ => Self::Words,
        }
    }
}

/// How a value with no quotes is set off.
#[derive(Clone, Copy)]
pub struct Bare {
    pub lead: Lead,
    /// That of the string which the name and value are in.
    pub quote: Option<u8>,
    /// The characters that may come between the value and the next field's name.
    pub separators: &'static [u8],
    /// What follows that name.
    pub joint: u8,
}

impl Bare {
    pub fn value(self, text: &[u8], start: usize) -> Range<usize> {
        let mut end = start;
        while end < text.len() && !self.ends_at(&text[end..]) {
            end += if text[end] == b'\\' && self.quote.is_some() { 2 } else { 1 };
        }
        let trailing: &[u8] = match self.lead {
            Lead::Line | Lead::Semicolon => b" \t,;",
            Lead::Query | Lead::Words | Lead::Bracket => b",;.)]}>",
        };
        let value = &text[start..end.min(text.len())];
        start
            ..start + value.iter().rposition(|it| !trailing.contains(it)).map_or(0, |last| last + 1)
    }

    fn ends_at(self, rest: &[u8]) -> bool {
        match (self.lead, rest) {
            (_, [b'\n' | b'\r' | 0, ..]) => true,
            (_, [b'\\', ..]) => self.quote.is_some() && is_escaped_break(rest),
            (_, [quote, after @ ..]) if Some(*quote) == self.quote => {
                after.first().is_none_or(|next| !next.is_ascii_alphanumeric())
            }
            (Lead::Query, [byte, ..]) => b"& \t\"<>".contains(byte),
            (Lead::Semicolon, [b';', ..]) => true,
            (Lead::Words | Lead::Bracket, [b' ' | b'\t', ..]) => true,
            (_, [b' ', b'#', b' ', ..] | [b' ', b'-', b'-', ..]) => true,
            (_, [byte, after @ ..]) => self.separators.contains(byte) && self.is_field(after),
            (_, []) => true,
        }
    }

    /// Whether another name and its joint come next, and not more of a password.
    fn is_field(self, text: &[u8]) -> bool {
        let text = text.trim_prefix(b" ");
        let name = &text[..text.iter().take(40).take_while(|byte| is_name_byte(byte)).count()];
        (name.len() >= 2 || matches!(name, [b'a'..=b'z']))
            && text.get(name.len()) == Some(&self.joint)
            && looks::is_plain_word(name)
    }
}

/// Whether a text starts with `\n` and then what a line starts with, and not more of a password.
fn is_escaped_break(text: &[u8]) -> bool {
    let escapes = text.iter().take(LOOKBACK).take_while(|byte| **byte == b'\\').count();
    let [b'n' | b'r', line @ ..] = &text[escapes..] else { return false };
    let name = line.iter().take(LOOKBACK).take_while(|byte| is_name_byte(byte)).count();
    match line.get(name) {
        Some(next) if name > 0 => b" =:".contains(next) || looks::is_plain_word(&line[..name]),
        Some(next) => b"\\\"' [#".contains(next),
        None => name == 0,
    }
}

/// The lines after the one that has `at`, for as long as they are indented further than `name`.
pub fn block(text: &[u8], name: usize, at: usize) -> impl Iterator<Item = Range<usize>> {
    let indent = before(text, name).len();
    let next = move |line: &Range<usize>| {
        let rest = text[line.end..].trim_prefix(b"\r").strip_prefix(b"\n")?;
        let start = text.len() - rest.len();
        let first = skip_spaces(text, start);
        (first - start > indent).then(|| first..end(text, first))
    };
    std::iter::successors(next(&(at..end(text, at))), next)
}
