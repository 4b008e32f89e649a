//! For unit tests: programs in 3.13's instruction set, written by name.

use ttd_format::bytecode::Row;
use ttd_format::meta::Position;

use super::bytecode::{Instruction, Program, Role};
use crate::cpython::layout::{assume_3_13, layout};
use crate::cpython::opcodes::{Jump, Opcode};

/// Each instruction is its line, its name, and its argument or else the index of its target.
pub fn assemble(source: &[(u32, &str, u32)]) -> Program {
    assume_3_13();
    let instructions = source.iter().zip(0..).map(|(&(line, name, argument), origin)| {
        let row = layout().opcodes.lines().filter_map(Row::parse).find(|row| row.name == name);
        let opcode = Opcode::numbered(row.expect(name).number).unwrap();
        let target = (!matches!(opcode.jump, Jump::None)).then_some(argument as usize);
        Instruction {
            opcode,
            argument: if target.is_some() { 0 } else { argument },
            target,
            handler: None,
            position: Position { line: Some(line), end_line: Some(line), ..Position::default() },
            origin,
            role: Role::Original,
            original_prefixes: 0,
        }
    });
    Program { instructions: instructions.collect() }
}
