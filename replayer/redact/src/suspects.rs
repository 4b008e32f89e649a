//! The strings left in a trace that look most like secrets, for a person to check.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashSet};
use ttd_format::label;
use ttd_format::trace::Trace;

use crate::looks::{SHORTEST_RANDOM, randomness};

/// As many as a person will read.
const SHOWN: usize = 8;
/// Lower than redaction asks, since a wrong guess here costs only a glance.
const LEAST_RANDOMNESS: f32 = 0.45;
/// A text up to this long that has no space is taken whole, since a password may have any sign in it.
const WHOLE: usize = 80;
/// Only so much of a string counts, or every image would outrank every key.
const JUDGED: usize = 48;
/// Scores that differ by less count as equal.
const AS_RANDOM: f32 = 0.02;

pub struct Suspects {
    /// The most suspect first.
    pub shown: Vec<String>,
    /// How many distinct ones there are.
    pub count: usize,
}

/// Visits the texts that the program had: values, output, arguments, constants and sources.
pub(crate) fn each_text(trace: &Trace, mut visit: impl FnMut(&[u8])) {
    for info in trace.processes() {
        info.process.argv.iter().for_each(|argument| visit(argument.as_bytes()));
        for texts in info.chunks.iter().filter_map(|chunk| trace.texts(chunk).ok()) {
            texts.iter().for_each(&mut visit);
        }
    }
    trace.codes().flat_map(|code| &code.constants).for_each(|constant| visit(constant.as_bytes()));
    let sources = BTreeSet::from_iter(trace.codes().filter_map(|code| code.source));
    sources.iter().filter_map(|hash| trace.source(hash).ok()).for_each(|it| visit(it.as_bytes()));
}

fn candidates(text: &str) -> impl Iterator<Item = &str> {
    let is_gap = |sign: char| sign.is_whitespace() || sign.is_control() || "'\"".contains(sign);
    let is_whole = text.len() <= WHOLE && !text.contains(is_gap) && !label::is_in(text.as_bytes());
    text.split(move |sign| !is_whole && (is_gap(sign) || "<>()[]{},;=&?\\`".contains(sign)))
        // Asterisks pad a label, and `0x` starts an address or a large number.
        .map(|word| word.trim_start_matches('*'))
        .filter(|word| word.len() >= SHORTEST_RANDOM && !word.trim_prefix('-').starts_with("0x"))
}

/// Strings of one form, such as a table's ids, must not crowd out the rest.
fn form(word: &str) -> (usize, [bool; 4]) {
    let tests = [
        u8::is_ascii_lowercase,
        u8::is_ascii_uppercase,
        u8::is_ascii_digit,
        u8::is_ascii_punctuation,
    ];
    (word.len().min(WHOLE), tests.map(|test| word.as_bytes().iter().any(test)))
}

impl Suspects {
    pub fn of(trace: &Trace) -> Self {
        let (mut seen, mut forms) = (FxHashSet::default(), BTreeMap::<_, Vec<_>>::new());
        each_text(trace, |text| {
            // Binary data is random by nature, and could not be typed after `--redact`.
            for word in str::from_utf8(text).into_iter().flat_map(candidates) {
                let score = randomness(&word.as_bytes()[..word.floor_char_boundary(JUDGED)]);
                if score >= LEAST_RANDOMNESS && seen.insert(FxBuildHasher.hash_one(word)) {
                    let best: &mut Vec<(f32, String)> = forms.entry(form(word)).or_default();
                    let place = best.partition_point(|(other, _)| *other >= score);
                    if place < SHOWN {
                        best.insert(place, (score, word.into()));
                        best.truncate(SHOWN);
                    }
                }
            }
        });
        let ranked = forms.into_values().flat_map(|best| best.into_iter().enumerate());
        let mut ranked = Vec::from_iter(ranked);
        ranked.sort_by(|(place, one), (others, other)| {
            place.cmp(others).then(other.0.total_cmp(&one.0))
        });
        let (mut shown, mut count) = (Vec::<(f32, String)>::new(), seen.len());
        for (_, (score, word)) in ranked {
            if shown.len() == SHOWN {
                break;
            }
            match shown.iter_mut().find(|(_, it)| it.contains(&word) || word.contains(it.as_str()))
            {
                Some(other) => {
                    // A key is worth more than a piece of it, and than a URL that it is in.
                    if word.len() < other.1.len() && score >= other.0 - AS_RANDOM {
                        *other = (score, word);
                    }
                    count -= 1;
                }
                None => shown.push((score, word)),
            }
        }
        Self { shown: shown.into_iter().map(|(_, word)| word).collect(), count }
    }
}
