//! Which variables an instruction stores into, and how their values came about.

use rustc_hash::FxHashMap;

use super::bytecode::{Instruction, Program};
use super::flow::Flow;
use super::site::Source;
use crate::cpython::opcodes::Op;

// `BINARY_OP`'s arguments.
const ADD: u32 = 0;
const IN_PLACE_ADD: u32 = 13;
const IN_PLACE_XOR: u32 = 25;

/// The slots that an instruction stores into, the one for the top of the stack first.
pub fn slots(instruction: &Instruction) -> [Option<u32>; 2] {
    let argument = instruction.argument;
    match instruction.op() {
        Op::StoreFast | Op::ClearFast | Op::MakeCell => [Some(argument), None],
        Op::StoreFastLoadFast => [Some(argument >> 4), None],
        Op::StoreFastPair => [Some(argument >> 4), Some(argument & 15)],
        _ => [None, None],
    }
}

/// How the value that instruction `store` stores came about.
pub fn source(program: &Program, flow: &Flow, store: usize) -> Source {
    let code = &program.instructions;
    let Some(producer) = (0..store).rfind(|&index| code[index].op() != Op::Shuffle) else {
        return Source::Any;
    };
    match (code[producer].op(), code[producer].argument) {
        (Op::Binary, IN_PLACE_ADD) => Source::Added,
        (Op::Binary, IN_PLACE_ADD..=IN_PLACE_XOR) => Source::Updated,
        (Op::Binary, ADD)
            if producer + 1 == store
                && left_operand(program, flow, producer) == slots(&code[store])[0] =>
        {
            Source::Extended
        }
        _ => Source::Any,
    }
}

/// The variable that is, untouched, the left operand of a binary operation.
fn left_operand(program: &Program, flow: &Flow, operation: usize) -> Option<u32> {
    let (code, depth) = (&program.instructions, flow.depth(operation));
    // Everything after this instruction works above the left operand.
    let right = (1..operation).rfind(|&index| flow.depth(index) < depth)?;
    let load = if flow.depth(right) + 2 == depth { right } else { right - 1 };
    let is_straight = !code[..operation].iter().any(|other| {
        other.jump().is_some_and(|target| (load + 1..=operation + 1).contains(&target))
    });
    match code[load].op() {
        Op::LoadFast if is_straight && flow.depth(load) + 2 == depth => Some(code[load].argument),
        Op::LoadFastPair if is_straight && load == right => Some(code[load].argument >> 4),
        _ => None,
    }
}

/// The source of each store into a variable that has a particular one, by its origin.
pub fn sources(program: &Program, flow: &Flow) -> FxHashMap<u32, Source> {
    let stores = program.instructions.iter().enumerate().filter(|(_, instruction)| {
        matches!(instruction.op(), Op::StoreFast | Op::StoreFastLoadFast)
    });
    stores
        .map(|(index, store)| (store.origin, source(program, flow, index)))
        .filter(|store| store.1 != Source::Any)
        .collect()
}
