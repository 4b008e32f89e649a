//! The quick test of a source: whether a code's positions fall on the words of the text.
//!
//! It passes code that an import hook has added to, as pytest's does, since that keeps the
//! positions of what it was made from. Code from another text lands at random, and fails.

use std::collections::BTreeSet;

use ttd_format::meta::{Code, Position};

/// A text, with where each line starts.
pub struct Layout {
    pub text: String,
    starts: Vec<usize>,
}

fn is_word(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || *byte == b'_' || !byte.is_ascii()
}

impl Layout {
    pub fn new(text: String) -> Self {
        let starts = [0].into_iter().chain(text.match_indices('\n').map(|(at, _)| at + 1));
        Self { starts: starts.collect(), text }
    }

    /// A few misfits are allowed, since the compiler makes up some positions, as in f-strings.
    pub fn fits(&self, code: &Code) -> bool {
        let ranges = code.spans.iter().filter_map(|span| {
            let Position { line, end_line, column, end_column } = span.position;
            let range = ((line?, column?), (end_line?, end_column?));
            // A function's own start, and a module's, have an empty one.
            (range.0 < range.1 && line? > 0).then_some(range)
        });
        let ranges = BTreeSet::from_iter(ranges);
        let fitting = ranges.iter().filter(|(start, end)| self.has_words(*start, *end, code));
        let mut lines = code.spans.iter().filter_map(|span| span.position.line);
        lines.all(|line| line as usize <= self.starts.len())
            && 3 * fitting.count() >= 2 * ranges.len()
    }

    fn offset(&self, (line, column): (u32, u32)) -> Option<usize> {
        let offset = self.starts.get((line as usize).checked_sub(1)?)? + column as usize;
        let end = self.starts.get(line as usize).map_or(self.text.len(), |next| next - 1);
        (offset <= end).then_some(offset)
    }

    fn has_words(&self, start: (u32, u32), end: (u32, u32), code: &Code) -> bool {
        let Some((start, end)) = self.offset(start).zip(self.offset(end)) else { return false };
        let Some(text) = self.text.get(start..end) else { return false };
        let splits_word = |at: usize| {
            let sides = self.text.as_bytes().get(at.wrapping_sub(1)..at + 1);
            sides.is_some_and(|sides| sides.iter().all(is_word))
        };
        !splits_word(start)
            && !splits_word(end)
            && text.trim() == text
            && !is_strange_name(text, code)
    }
}

/// Whether the text is a single name, and one that the code has no use for.
fn is_strange_name(text: &str, code: &Code) -> bool {
    const WORDS: &str = "None True False pass return raise yield break continue _ __debug__";
    let slots = code.slots.iter().map(|slot| &slot.name);
    // A private name is mangled, and an annotation may be kept as a string.
    let mut known = code.names.iter().chain(slots).chain(&code.constants);
    text.bytes().all(|byte| byte.is_ascii() && is_word(&byte))
        && !text.starts_with(|first: char| first.is_ascii_digit())
        && !WORDS.split(' ').any(|word| word == text)
        && !known.any(|name| name.trim_end_matches('\'').ends_with(text))
}
