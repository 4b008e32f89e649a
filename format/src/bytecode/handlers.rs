//! `co_exceptiontable`, as InternalDocs/exception_handling.md of CPython describes it.

use std::ops::Range;

const MORE: u8 = 64;
const ENTRY_START: u8 = 128;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Handler {
    /// A two-byte unit in a table, an instruction in a program.
    pub target: usize,
    /// How much of the stack is kept.
    pub depth: u32,
    /// The raising position is pushed beneath the exception.
    pub pushes_position: bool,
}

pub type Entry = (Range<usize>, Handler);

pub fn decode(table: &[u8]) -> Option<Vec<Entry>> {
    let numbers: Vec<usize> = table
        .split_inclusive(|byte| byte & MORE == 0)
        .map(|bytes| {
            bytes.iter().fold(0u32, |number, byte| number << 6 | u32::from(byte & 63)) as usize
        })
        .collect();
    let (entries, []) = numbers.as_chunks() else {
        return None;
    };
    let entry = |&[start, length, target, shape]: &[usize; 4]| {
        (
            start..start + length,
            Handler { target, depth: shape as u32 >> 1, pushes_position: shape & 1 == 1 },
        )
    };
    Some(entries.iter().map(entry).collect())
}

pub fn encode(entries: &[Entry]) -> Vec<u8> {
    let mut table = Vec::new();
    for (range, handler) in entries {
        let first = table.len();
        let shape = (handler.depth as usize) << 1 | usize::from(handler.pushes_position);
        for number in [range.start, range.len(), handler.target, shape] {
            for digit in (0..=(number | 1).ilog2() / 6).rev() {
                table.push((number >> (6 * digit)) as u8 & 63 | if digit > 0 { MORE } else { 0 });
            }
        }
        table[first] |= ENTRY_START;
    }
    table
}
