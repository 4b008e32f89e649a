//! What differs between any two runs, and so explains nothing.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::{Regex, bytes};
use ttd_format::label;

const ADDRESS: &str = "0x[0-9a-f]{8,}";
const TIME: &str = r"\d{4}-\d\d-\d\d|\d\d:\d\d:\d\d[.,\d]*|\b1\d{9}[.\d]*|[\d.]+ ?(ms|s|seconds)\b";
const ABSOLUTE_PATH: &str = r#"\B/[^\s"':,]+"#;
const PROCESS_ID: &str = r"\bpid\W{1,2}\d+";
const UUID: &str = r"\b[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}\b";

pub fn without_addresses(text: &str) -> Cow<'_, str> {
    static PATTERN: LazyLock<Regex> = LazyLock::new(|| Regex::new(ADDRESS).expect("valid"));
    if text.contains("0x") { PATTERN.replace_all(text, "0x") } else { text.into() }
}

/// Whether two texts are equal but for times, addresses, paths, random ids and secrets.
pub fn are_equal_but_for_noise(ours: &[u8], theirs: &[u8]) -> bool {
    without_noise(ours) == without_noise(theirs)
}

fn without_noise(text: &[u8]) -> Vec<u8> {
    static PATTERN: LazyLock<bytes::Regex> = LazyLock::new(|| {
        let any = format!("(?-u){UUID}|{TIME}|{ADDRESS}|{ABSOLUTE_PATH}|{PROCESS_ID}");
        bytes::Regex::new(&any).expect("valid")
    });
    PATTERN.replace_all(&without_labels(text), &b"\0"[..]).into()
}

/// Each trace numbers its secrets for itself.
fn without_labels(text: &[u8]) -> Vec<u8> {
    let (mut kept, mut end) = (Vec::new(), 0);
    for label in label::find_all(text) {
        kept.extend(&text[std::mem::replace(&mut end, label.end)..label.start]);
        kept.push(0);
    }
    [&kept, &text[end..]].concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_is_dropped_and_a_short_number_is_kept() {
        assert_eq!(without_addresses("<A at 0x7f3a5c0012d0> 0xff"), "<A at 0x> 0xff");
    }

    #[test]
    fn times_places_and_ids_are_noise() {
        for (ours, theirs) in [
            ("2026-01-02 03:04:05,678 done", "2027-11-12 13:14:15,1 done"),
            ("at 1700000000.5", "at 1800000001.25"),
            ("took 1.5 s", "took 20ms"),
            ("<A at 0x7f3a5c0012d0>", "<A at 0x55d0c0ffee00>"),
            ("wrote '/tmp/a/x.csv'", "wrote '/home/b.csv'"),
            ("pid=41", "pid: 5000"),
            ("123e4567-e89b-12d3-a456-426614174000", "00112233445566778899aabbccddeeff"),
            ("token <redacted:1>", "token <redacted:27>"),
        ] {
            assert!(are_equal_but_for_noise(ours.as_bytes(), theirs.as_bytes()), "{ours}");
        }
    }

    #[test]
    fn counts_words_and_relative_paths_are_not() {
        for (ours, theirs) in [
            ("total 41", "total 42"),
            ("3 sheep", "4 sheep"),
            ("03:04:05 ok", "03:04:06 failed"),
            ("data/a.csv", "data/b.csv"),
            ("0xff", "0xfe"),
        ] {
            assert!(!are_equal_but_for_noise(ours.as_bytes(), theirs.as_bytes()), "{ours}");
        }
    }
}
