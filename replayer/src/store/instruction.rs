//! Bytecode as a list of instructions.

use ttd_format::bytecode::{Argument, Jump, Row, table_text};
use ttd_format::meta::Code;

use super::Timeline;
use crate::error::{Error, Result, refuse};

pub(crate) struct Instruction {
    /// In two-byte units, as is `target`.
    pub at: usize,
    pub row: Row,
    /// With the bits of any `EXTENDED_ARG` before it.
    pub argument: Option<u32>,
    pub target: Option<usize>,
}

/// The 13 of `3.13.1`.
pub(crate) fn minor(timeline: &Timeline) -> u32 {
    let python = &timeline.process().process.python;
    python.split('.').nth(1).and_then(|minor| minor.parse().ok()).unwrap_or(0)
}

pub(crate) fn decode(timeline: &Timeline, code: &Code) -> Result<Vec<Instruction>> {
    let Some(table) = table_text(minor(timeline)) else {
        refuse!(
            Unsupported,
            "the bytecode of Python {} is not known",
            timeline.process().process.python
        );
    };
    let mut rows = [None; 256];
    for row in table.lines().filter_map(Row::parse) {
        rows[usize::from(row.number)] = Some(row);
    }
    if code.bytecode.is_empty() {
        refuse!(NotRecorded, "the trace has no bytecode for {}", code.file);
    }
    let units = code.bytecode.as_chunks().0;
    let (mut instructions, mut at, mut extension) = (Vec::new(), 0, 0);
    while let Some(&[opcode, low]) = units.get(at) {
        let row = rows[usize::from(opcode)].ok_or(Error::Malformed("an opcode is unknown"))?;
        let argument = extension | u32::from(low);
        extension = if row.name == "EXTENDED_ARG" { argument << 8 } else { 0 };
        let next = at + 1 + usize::from(row.caches);
        let target = match row.jump {
            Jump::None => None,
            Jump::Forward => next.checked_add(argument as usize),
            Jump::Back => next.checked_sub(argument as usize),
        };
        let argument = (row.argument != Argument::None).then_some(argument);
        instructions.push(Instruction { at, row, argument, target });
        at = next;
    }
    Ok(instructions)
}

impl Instruction {
    /// Whether a unit is the instruction or one of its caches.
    pub fn covers(&self, unit: u32) -> bool {
        (self.at..=self.at + usize::from(self.row.caches)).contains(&(unit as usize))
    }

    /// What the argument stands for, unless it is a jump's.
    pub fn meaning(&self, code: &Code) -> Option<String> {
        let argument = self.argument? as usize;
        let slot = |index: usize| code.slots.get(index).map(|slot| slot.name.clone());
        match self.row.argument {
            Argument::None | Argument::Number => None,
            Argument::Constant => code.constants.get(argument).cloned(),
            Argument::Slot => slot(argument),
            Argument::Slots => Some(format!("{}, {}", slot(argument >> 4)?, slot(argument & 15)?)),
            Argument::Name { shift, forms } => {
                let form = forms.split(';').nth(argument % (1 << shift))?;
                Some(form.replace("{}", code.names.get(argument >> shift)?))
            }
            Argument::Choice { shift, texts } => {
                texts.split(';').nth(argument >> shift).map(Into::into)
            }
            Argument::Flags(texts) => {
                let set = texts.split(';').enumerate().filter(|(bit, _)| argument >> bit & 1 == 1);
                Some(Vec::from_iter(set.map(|(_, text)| text)).join(", "))
            }
        }
    }
}
