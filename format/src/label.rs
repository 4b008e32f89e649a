//! What stands in a text where a secret was: `<redacted:N>`. Equal secrets have the same number.

use std::ops::Range;

const START: &str = "<redacted:";
/// As in `<ttd:home>`, which a shared copy has in place of a directory, user or host.
const PRIVATE: &str = "<ttd:";
/// As in `<environment:7>`, which is all of a text that an environment variable had as its value.
const ENVIRONMENT: &str = "<environment:";

pub fn numbered(number: usize) -> String {
    format!("{START}{number}>")
}

/// Within a process, each value of each variable has a number of its own.
pub fn environment(number: u64) -> String {
    format!("{ENVIRONMENT}{number}>")
}

pub fn is_environment(text: &[u8]) -> bool {
    text.starts_with(ENVIRONMENT.as_bytes()) && find_all(text).next() == Some(0..text.len())
}

pub fn find_all(text: &[u8]) -> impl Iterator<Item = Range<usize>> {
    memchr::memchr_iter(b'<', text).filter_map(|start| {
        let after = |opening: &str| text[start..].strip_prefix(opening.as_bytes());
        let (rest, is_name): (_, fn(&u8) -> bool) =
            match after(START).or_else(|| after(ENVIRONMENT)) {
                Some(rest) => (rest, u8::is_ascii_digit),
                None => (after(PRIVATE)?, u8::is_ascii_alphanumeric),
            };
        let name = rest.iter().take_while(|byte| is_name(byte)).count();
        (name > 0 && rest.get(name) == Some(&b'>'))
            .then_some(start..text.len() - rest.len() + name + 1)
    })
}

/// The numbers of the secrets in a text, less the random ones that are given past a limit.
pub fn serial_numbers(text: &[u8]) -> impl Iterator<Item = u32> {
    find_all(text).filter_map(|label| {
        str::from_utf8(&text[label]).ok()?.strip_circumfix(START, ">")?.parse().ok()
    })
}

pub fn is_in(text: &[u8]) -> bool {
    find_all(text).next().is_some()
}

/// Whether `labelled` could be `text` with some parts replaced by labels.
pub fn stands_for(labelled: &[u8], text: &[u8]) -> bool {
    let mut end = 0;
    let before =
        |label: Range<usize>| &labelled[std::mem::replace(&mut end, label.end)..label.start];
    let pieces = Vec::from_iter(find_all(labelled).map(before));
    let Some((first, middle)) = pieces.split_first() else { return labelled == text };
    let rest = text.strip_prefix(*first).and_then(|rest| rest.strip_suffix(&labelled[end..]));
    let after =
        |rest: &'_ [u8], piece: &[u8]| Some(memchr::memmem::find(rest, piece)? + piece.len());
    rest.and_then(|rest| middle.iter().try_fold(rest, |rest, it| Some(&rest[after(rest, it)?..])))
        .is_some()
}
