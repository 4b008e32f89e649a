//! Where a secret is in a text, and what takes its place.

use std::ops::Range;

use crate::claim::Reach;

/// A secret's position in the list of those found, or a far higher number for one that is not listed there.
pub type SecretId = usize;

/// Where a secret is in a text. The rest of one that began in an earlier piece has no id.
#[derive(Clone)]
pub struct Cut {
    pub range: Range<usize>,
    pub secret: Option<SecretId>,
    pub reach: Reach,
}

pub struct Edit {
    pub range: Range<usize>,
    pub label: String,
}

pub fn apply(text: &[u8], edits: &[Edit]) -> Vec<u8> {
    let (mut result, mut done) = (Vec::new(), 0);
    for edit in edits {
        result.extend([&text[done..edit.range.start], edit.label.as_bytes()].concat());
        done = edit.range.end;
    }
    result.extend(&text[done..]);
    result
}
