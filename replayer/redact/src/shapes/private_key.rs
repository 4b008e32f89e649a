//! Private keys in PEM, OpenSSH and PGP armour.

use std::ops::Range;

use crate::looks;

pub const CLUE: &str = "PRIVATE KEY";
const DASHES: &[u8] = b"----";

/// The lines of the key whose heading has [`CLUE`] at `at`, and how far the text has been read.
/// Each is taken alone, since source code and a `repr` put other things between them.
pub fn lines(text: &[u8], at: usize) -> (Vec<Range<usize>>, usize) {
    let heading = &text[at.saturating_sub(40)..at];
    let words = memchr::memmem::rfind(heading, DASHES).map(|at| &heading[at + DASHES.len()..]);
    if !words.is_some_and(|words| words.trim_ascii_start().starts_with(b"BEGIN")) {
        return (Vec::new(), at);
    }
    let rest = text[at + CLUE.len()..].trim_prefix(b" BLOCK").trim_prefix(b" ");
    let start = text.len() - rest.trim_prefix(DASHES).len();
    let footing = memchr::memmem::find(&text[start..], DASHES).map(|at| start + at).filter(|&at| {
        text[at + DASHES.len()..].trim_prefix(b"-").trim_prefix(b" ").starts_with(b"END")
    });
    let end = footing.unwrap_or(text.len());
    let is_digit = |byte: &&u8| byte.is_ascii_alphanumeric() || b"+/=".contains(byte);
    let (mut lines, mut follows_line, mut at) = (Vec::new(), false, start);
    while at < end {
        if text[at] == b'\\' {
            at += if text.get(at + 1).is_some_and(|next| b"rn".contains(next)) { 2 } else { 1 };
            continue;
        }
        let run = &text[at..at + text[at..end].iter().take_while(is_digit).count()];
        let is_line = run.len() >= 40 || run.len() >= 16 && looks::is_random(run);
        if is_line || follows_line && run.len() >= 4 && footing.is_some() {
            lines.push(at..at + run.len());
        }
        // A lone letter is a string's prefix.
        follows_line = is_line || follows_line && run.len() <= 1;
        at += run.len().max(1);
        // With no footing, as in a text that was cut or that only names the heading.
        if footing.is_none() && at > lines.last().map_or(start, |line| line.end) + 200 {
            break;
        }
    }
    (lines, if footing.is_some() { end } else { at.min(end) })
}
