//! The exact test of a source: whether it compiles to the code that ran.

use serde::Deserialize;
use ttd_format::meta::Code;

/// A code object as `helper.py` describes it.
#[derive(Deserialize)]
pub struct Compiled {
    first_line: u32,
    bytecode: Vec<u8>,
    names: Vec<String>,
    variables: Vec<String>,
    /// `None` where it cannot be compared.
    constants: Vec<Option<String>>,
    /// For each two-byte unit: the line, end line, column and end column.
    positions: Vec<[Option<u32>; 4]>,
}

impl Compiled {
    /// Whether `code` uses every name that this does, and others that `text` never mentions.
    pub fn is_added_to_in(&self, code: &Code, text: &str) -> bool {
        self.names.iter().all(|name| code.names.contains(name))
            && code.names.iter().any(|name| !self.names.contains(name) && !text.contains(name))
    }

    pub fn is(&self, code: &Code) -> bool {
        let is_placed_alike = |(at, &[line, _, column, end_column]): (u32, &[Option<u32>; 4])| {
            let own = code.position(at);
            // `-X no_debug_ranges` leaves the columns out.
            own.line == line
                && (own.column.is_none() || (own.column, own.end_column) == (column, end_column))
        };
        let has_constant = |(compiled, own): (&Option<String>, &String)| {
            compiled.as_ref().is_none_or(|compiled| is_same_constant(compiled, own))
        };
        self.first_line == code.first_line
            && self.bytecode == code.bytecode
            && self.names == code.names
            && self.variables.iter().zip(&code.slots).all(|(name, slot)| *name == slot.name)
            && self.constants.len() == code.constants.len()
            && self.constants.iter().zip(&code.constants).all(has_constant)
            && (0..).zip(&self.positions).all(is_placed_alike)
    }
}

fn is_same_constant(one: &str, other: &str) -> bool {
    // The order of a set's members depends on the process.
    let sorted = |text: &str| {
        let mut bytes = text.as_bytes().to_vec();
        bytes.sort_unstable();
        bytes
    };
    one == other || one.starts_with("frozenset(") && sorted(one) == sorted(other)
}
