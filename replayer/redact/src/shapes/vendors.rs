//! Tokens that are known by their start. `vendors.txt` lists them.

use std::ops::Range;

use crate::looks;

/// The most that stands before a start in the middle of a token.
const LONGEST_HEAD: usize = 32;

#[derive(Clone, Copy)]
pub struct TokenShape {
    pub start: &'static str,
    has_head: bool,
    /// A bit for each ASCII character.
    alphabet: u128,
    least: usize,
    dots: usize,
}

pub fn all() -> impl Iterator<Item = TokenShape> {
    let rows = include_str!("vendors.txt").lines();
    rows.filter(|row| !row.is_empty() && !row.starts_with('#')).flat_map(|row| {
        let mut columns = row.split('|').map(str::trim).skip(1);
        let mut column = || columns.next().unwrap_or("0");
        let (starts, alphabet) = (column(), alphabet(column().as_bytes()));
        let [least, dots] = [column(), column()].map(|it| it.parse().expect("a number"));
        starts.split(' ').map(move |start| {
            let (has_head, start) = (start.starts_with('*'), start.trim_prefix("*"));
            TokenShape { start, has_head, alphabet, least, dots }
        })
    })
}

/// As between a pattern's brackets.
fn alphabet(listed: &[u8]) -> u128 {
    match *listed {
        [first, b'-', last, ref rest @ ..] => {
            (first..=last).fold(alphabet(rest), |set, byte| set | 1 << byte)
        }
        [one, ref rest @ ..] => alphabet(rest) | 1 << one,
        [] => 0,
    }
}

impl TokenShape {
    /// How many letters and digits come before `at`, if the token's start may be there.
    pub fn head(&self, text: &[u8], at: usize) -> Option<usize> {
        let start = self.start.as_bytes();
        let head = text[..at].iter().rev().take(LONGEST_HEAD);
        let head = head.take_while(|byte| byte.is_ascii_alphanumeric()).count();
        // `sk-` ends `task-`, and any four letters turn up in base64.
        let is_distinct = start.len() >= 4 && !start.iter().all(u8::is_ascii_alphanumeric);
        let is_placed = if self.has_head { head >= 2 } else { head == 0 || is_distinct };
        (is_placed && text[at..].starts_with(start)).then_some(head)
    }

    /// The token whose start is at `at`, if it is one, and how far the text has been read for it.
    pub fn read(&self, text: &[u8], at: usize) -> (Option<Range<usize>>, usize) {
        let Some(head) = self.head(text, at) else { return (None, at) };
        let (start, body_at) = (self.start.as_bytes(), at + self.start.len());
        let fits = |byte: &&u8| byte.is_ascii() && self.alphabet >> **byte & 1 == 1;
        let end = body_at + text[body_at..].iter().take_while(fits).count();
        let dots = memchr::memchr_iter(b'.', &text[body_at..end]).count();
        let stops = text[body_at..end].iter().rev().take_while(|byte| **byte == b'.').count();
        let body = &text[body_at..end - stops];
        let kinds = [u8::is_ascii_digit, u8::is_ascii_lowercase, u8::is_ascii_uppercase];
        let is_mixed = || kinds.iter().all(|kind| body.iter().any(kind));
        let is_one_word = || body.iter().all(u8::is_ascii_alphanumeric);
        let is_words =
            || (self.has_head || !is_one_word() && !is_mixed()) && !looks::is_random(body);
        let first = match () {
            () if self.has_head => at - head,
            () if start.ends_with(b"/") => body_at,
            () => at,
        };
        let is_token = body.len() >= self.least && dots >= self.dots && !is_words();
        (is_token.then_some(first..end - stops), end)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_shape_takes_a_token_of_its_least_length_and_none_shorter() {
        for shape in all() {
            let fits = |char: &char| shape.alphabet >> u32::from(*char) & 1 == 1;
            let body = "7fQ3b9Zc1Xe5".chars().cycle().filter(fits).take(shape.least - shape.dots);
            let mut body = String::from_iter(body);
            body.insert_str(4, &".".repeat(shape.dots));
            let head = if shape.has_head { "123" } else { "" };
            let text = format!("see {head}{}{body}", shape.start);
            let end = |text: &str| shape.read(text.as_bytes(), 4 + head.len()).0.map(|it| it.end);
            assert_eq!(end(&format!("{text} here")), Some(text.len()), "{text}");
            assert_eq!(end(&text[..text.len() - 1]), None, "{text}");
        }
    }
}
