//! CPython's bytecode, which the recorder rewrites and the replayer lists.

pub mod handlers;

/// A version's instruction set, as `tests/tools/opcode_table.py` prints it.
pub fn table_text(minor: u32) -> Option<&'static str> {
    Some(match minor {
        11 => include_str!("opcodes/3.11.txt"),
        12 => include_str!("opcodes/3.12.txt"),
        13 => include_str!("opcodes/3.13.txt"),
        14 => include_str!("opcodes/3.14.txt"),
        15 => include_str!("opcodes/3.15.txt"),
        _ => return None,
    })
}

/// A line of a table: its fields in order, between spaces.
#[derive(Clone, Copy, Debug)]
pub struct Row {
    pub number: u8,
    pub name: &'static str,
    /// Two-byte units that follow the instruction.
    pub caches: u8,
    pub jump: Jump,
    pub argument: Argument,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Jump {
    #[default]
    None,
    Forward,
    Back,
}

/// How `dis` explains an argument. Lists of texts have `;` between them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Argument {
    None,
    Number,
    Constant,
    Slot,
    /// Two slots of four bits each.
    Slots,
    /// The bits below `shift` choose a form, in which `{}` stands for the name.
    Name {
        shift: u8,
        forms: &'static str,
    },
    /// The bits from `shift` up choose a text.
    Choice {
        shift: u8,
        texts: &'static str,
    },
    /// A text for each bit.
    Flags(&'static str),
}

impl Row {
    pub fn parse(line: &'static str) -> Option<Self> {
        let mut cells = line.splitn(7, ' ');
        Some(Self {
            number: cells.next()?.parse().ok()?,
            name: cells.next()?,
            caches: cells.next()?.parse().ok()?,
            jump: match cells.next()? {
                "forward" => Jump::Forward,
                "back" => Jump::Back,
                _ => Jump::None,
            },
            argument: match (cells.next()?, cells.next().and_then(|it| it.parse().ok())) {
                ("number", _) => Argument::Number,
                ("constant", _) => Argument::Constant,
                ("slot", _) => Argument::Slot,
                ("slots", _) => Argument::Slots,
                ("name", Some(shift)) => Argument::Name { shift, forms: cells.next()? },
                ("choice", Some(shift)) => Argument::Choice { shift, texts: cells.next()? },
                ("flags", _) => Argument::Flags(cells.next()?),
                _ => Argument::None,
            },
        })
    }
}
