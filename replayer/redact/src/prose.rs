//! A password such as `config` is also a word of the program's comments, docstrings and messages.
//!
//! A sentence that stands in a source was not made from the password, so the word stays in it, and
//! in a value that has the same words on each side.

use std::hash::BuildHasher;
use std::ops::Range;

use rustc_hash::{FxBuildHasher, FxHashSet};

use crate::looks;

/// How much is read on each side of a word.
const AROUND: usize = 120;

#[derive(Default)]
pub struct Prose(FxHashSet<u64>);

fn sides(text: &[u8], word: Range<usize>) -> (&[u8], &[u8]) {
    let end = text.len().min(word.end + AROUND);
    (&text[word.start.saturating_sub(AROUND)..word.start], &text[word.end..end])
}

fn phrase(text: &[u8], word: Range<usize>) -> u64 {
    let (before, after) = sides(text, word.clone());
    FxBuildHasher.hash_one((looks::words(before).last(), &text[word], looks::words(after).next()))
}

impl Prose {
    /// Says whether a password is only a word of a sentence in this string or comment.
    pub fn learn(&mut self, text: &[u8], word: Range<usize>) -> bool {
        let (before, after) = sides(text, word.clone());
        let mut latest = before.rsplit(u8::is_ascii_whitespace).take(4).flat_map(looks::words);
        let is_prose = looks::is_plain_word(&text[word.clone()])
            && !matches!(before.last(), Some(b':' | b'='))
            && !after.starts_with(b"@")
            && !latest.any(|word| looks::is_among("password passwd passphrase", word))
            && looks::is_sentence(&text[word.start - before.len()..word.end + after.len()]);
        self.0.extend(is_prose.then(|| phrase(text, word)));
        is_prose
    }

    pub fn has(&self, text: &[u8], word: Range<usize>) -> bool {
        !self.0.is_empty() && self.0.contains(&phrase(text, word))
    }
}
