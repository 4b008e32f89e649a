//! Which characters Python's `repr` leaves as they are.

use std::ops::RangeInclusive;
use std::sync::LazyLock;

/// Each row has the first and last code point of a run, and the first minor version of Python 3
/// that prints it. `tests/tools/printable_table.py` writes it from what the interpreters say.
const TABLE: &str = include_str!("printable.txt");

/// The characters that an interpreter knows. `repr` escapes the others as unassigned.
#[derive(Clone, Copy, Debug)]
pub struct Unicode {
    minor: u32,
}

impl Default for Unicode {
    /// That of the newest Python.
    fn default() -> Self {
        Self { minor: u32::MAX }
    }
}

impl Unicode {
    pub fn of_python(version: &str) -> Self {
        let minor = version.split('.').nth(1).and_then(|minor| minor.parse().ok());
        minor.map_or_default(|minor| Self { minor })
    }

    /// As `str.isprintable`.
    pub fn is_printable(self, character: char) -> bool {
        static RUNS: LazyLock<Vec<(RangeInclusive<u32>, u32)>> =
            LazyLock::new(|| TABLE.lines().map(|row| run(row).expect("a row")).collect());
        if character.is_ascii() {
            return !character.is_ascii_control();
        }
        let point = u32::from(character);
        let index = RUNS.partition_point(|(points, _)| *points.end() < point);
        RUNS.get(index)
            .is_some_and(|(points, since)| points.contains(&point) && *since <= self.minor)
    }
}

fn run(row: &str) -> Option<(RangeInclusive<u32>, u32)> {
    let mut fields = row.split(' ');
    let mut next = |radix| u32::from_str_radix(fields.next()?, radix).ok();
    Some((next(16)?..=next(16)?, next(10)?))
}
