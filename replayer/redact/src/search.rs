//! Finds known secrets in a text: through its encodings, and a word only where it stands alone.

use std::ops::Range;

use ttd_format::label;

use crate::claim::Reach;
use crate::cut::Cut;
use crate::encodings::{Base, unescapings};
use crate::looks::{self, is_word_byte};

/// No longer text is part of another by chance.
const LONGEST_WORD: usize = 64;
/// How far a path is followed to each side of a word.
const LONGEST_PATH: usize = 256;

/// A set of secrets.
pub trait Known {
    /// The length of the shortest, or `None` if there are none.
    fn shortest(&self) -> Option<usize>;
    /// Whether base64 with no capital letter is sure to hold none of them.
    fn need_capitals(&self) -> bool;
    /// Visits every occurrence, overlapping or not, of each as it is.
    fn occurrences(&self, text: &[u8], visit: impl FnMut(Cut));
}

pub fn find(known: &impl Known, text: &[u8], cuts: &mut Vec<Cut>) {
    let Some(shortest) = known.shortest().filter(|shortest| *shortest <= text.len()) else {
        return;
    };
    let first = cuts.len();
    in_layer(known, shortest, text, |cut| cuts.push(cut));
    for layer in unescapings(text) {
        let add = |cut: Cut| cuts.push(Cut { range: layer.origin(cut.range.clone()), ..cut });
        in_layer(known, shortest, &layer.bytes, add);
    }
    if cuts.len() > first {
        let labels = Vec::from_iter(label::find_all(text));
        cuts.retain(|cut| {
            let next = labels.get(labels.partition_point(|label| label.end <= cut.range.start));
            next.is_none_or(|label| cut.range.end <= label.start)
        });
    }
}

fn in_layer(known: &impl Known, shortest: usize, text: &[u8], mut add: impl FnMut(Cut)) {
    known.occurrences(text, |cut| {
        if cut.reach == Reach::Everywhere || stands_alone(text, cut.range.clone()) {
            add(cut);
        }
    });
    // A few bytes are in the decoding of anything.
    let shortest = shortest.max(crate::claim::SHORTEST_SOUGHT);
    for base in [Base::Base64, Base::Hexadecimal] {
        let needs_capital = base == Base::Base64 && known.need_capitals();
        let has_run = base.decodings(text, shortest, needs_capital, |decoded| {
            known.occurrences(&decoded.bytes, |cut| {
                if cut.range.len() >= shortest {
                    add(Cut { range: decoded.origin(cut.range.clone()), ..cut });
                }
            });
        });
        // A hexadecimal digit is one of base64's too.
        if !has_run {
            break;
        }
    }
}

/// Whether a password is the whole of a field here, and not a part of some other word.
fn stands_alone(text: &[u8], range: Range<usize>) -> bool {
    let (before, word, after) = (&text[..range.start], &text[range.clone()], &text[range.end..]);
    let could_be_words =
        |byte: &u8| is_word_byte(*byte) || b" .-".contains(byte) || !byte.is_ascii();
    if word.len() > LONGEST_WORD || !word.iter().all(could_be_words) {
        return true;
    }
    if before.last().into_iter().chain(after.first()).any(|&byte| is_word_byte(byte)) {
        return false;
    }
    // With a digit in it, it is there by no chance. `postgres` may be in a host, scheme or path.
    word.iter().any(u8::is_ascii_digit)
        || !(matches!(*before, [.., far, b'.' | b'-'] if is_word_byte(far))
            || matches!(*after, [b'.' | b'-', far, ..] if is_word_byte(far))
            || is_scheme(after)
            || (before.ends_with(b"/") || after.starts_with(b"/")) && is_in_path(text, range))
}

fn is_scheme(after: &[u8]) -> bool {
    let driver = after.iter().take(LONGEST_WORD).take_while(|&&it| is_word_byte(it) || it == b'+');
    after[driver.count()..].starts_with(b"://")
}

fn is_in_path(text: &[u8], range: Range<usize>) -> bool {
    let length = |bytes: &mut dyn Iterator<Item = &u8>| {
        let is_part = |byte: &&u8| is_word_byte(**byte) || b"/.-~".contains(byte);
        bytes.take(LONGEST_PATH).take_while(is_part).count()
    };
    let start = range.start - length(&mut text[..range.start].iter().rev());
    let path = &text[start..range.end + length(&mut text[range.end..].iter())];
    // What follows a URL's `:` is not a file's name.
    !text[..start].ends_with(b":") && (looks::is_path(path) || path.ends_with(b".py"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_word_stands_alone_as_a_field_and_not_in_a_name() {
        let is_alone = |text: &str| {
            let at = text.find("postgres").unwrap();
            stands_alone(text.as_bytes(), at..at + "postgres".len())
        };
        for text in
            ["postgres", "app:postgres@db", "a,postgres,b", "it is postgres.", "ann/postgres"]
        {
            assert!(is_alone(text), "{text}");
        }
        let others = "postgresql connect_postgres postgres.example my-postgres postgres://db \
            postgres+asyncpg://db /var/lib/postgres/data postgres/db.py";
        for text in others.split(' ') {
            assert!(!is_alone(text), "{text}");
        }
    }
}
