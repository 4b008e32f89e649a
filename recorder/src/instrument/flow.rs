//! What holds before each instruction, on every path to it.

use super::Error;
use super::bytecode::{Instruction, Program};
use crate::cpython::opcodes::Op;
use crate::cpython::stack_effect;

/// The low bits of `RESUME`'s argument, which are 0 at the start of a call.
const RESUME_PLACE: u32 = 3;

#[derive(Clone, Copy)]
pub struct State {
    /// How many values are on the stack.
    pub depth: u32,
    /// The `FOR_ITER` of the innermost loop whose iterator is among them.
    innermost_loop: Option<usize>,
}

pub struct Flow {
    /// `None` where no path leads.
    pub states: Vec<Option<State>>,
    /// The `RESUME` at which a call starts; what comes before it is set-up.
    pub entry: usize,
}

impl Flow {
    pub fn depth(&self, index: usize) -> u32 {
        self.states[index].map_or(0, |state| state.depth)
    }

    /// How much of the stack holds running loops' iterators, and what lies beneath them.
    pub fn loop_depth(&self, index: usize) -> u32 {
        self.states[index].and_then(|state| state.innermost_loop).map_or(0, |head| self.depth(head))
    }
}

pub fn effect(instruction: &Instruction, jumps: bool) -> Option<i32> {
    // The first resume pushes a value, which the compiler counts elsewhere before 3.13.
    if instruction.op() == Op::ReturnGenerator {
        return Some(1);
    }
    stack_effect(instruction.opcode.number, instruction.argument, jumps)
}

pub fn analyse(program: &Program, stack_size: usize) -> Result<Flow, Error> {
    let code = &program.instructions;
    let malformed = || Error::Malformed("use of the stack");
    let created =
        code.iter().position(|instruction| instruction.op() == Op::ReturnGenerator).unwrap_or(0);
    let entry = (created..code.len())
        .find(|&index| code[index].op() == Op::Resume && code[index].argument & RESUME_PLACE == 0);
    let mut flow =
        Flow { states: vec![None; code.len()], entry: entry.ok_or(Error::Malformed("start"))? };
    let mut pending = vec![(0, 0i64, None)];
    while let Some((index, depth, mut innermost_loop)) = pending.pop() {
        let instruction = code.get(index).ok_or_else(malformed)?;
        // Before 3.13 the value of a generator's first resume need not be counted.
        let depth = u32::try_from(depth)
            .ok()
            .filter(|&depth| depth as usize <= stack_size.max(1))
            .ok_or_else(malformed)?;
        match flow.states[index] {
            Some(state) if state.depth == depth => continue,
            Some(_) => return Err(malformed()),
            None => {}
        }
        let outer = |flow: &Flow, mut head: Option<usize>, depth: u32| {
            while let Some(index) = head.filter(|&index| flow.depth(index) > depth) {
                head = flow.states[index].and_then(|state| state.innermost_loop);
            }
            head
        };
        innermost_loop = outer(&flow, innermost_loop, depth);
        flow.states[index] = Some(State { depth, innermost_loop });
        if let Some(handler) = instruction.handler {
            let pushed = 1 + i64::from(handler.pushes_position);
            pending.push((
                handler.target,
                i64::from(handler.depth) + pushed,
                outer(&flow, innermost_loop, handler.depth),
            ));
        }
        let after = |jumps| {
            effect(instruction, jumps)
                .map(|effect| i64::from(depth) + i64::from(effect))
                .ok_or_else(malformed)
        };
        if let Some(target) = instruction.jump() {
            pending.push((target, after(true)?, innermost_loop));
        }
        if instruction.falls_through() {
            let head = match instruction.op() {
                Op::ForIter => Some(index),
                // A `return` in a loop swaps its value into the iterator's place.
                Op::Shuffle => {
                    outer(&flow, innermost_loop, depth.saturating_sub(instruction.argument))
                }
                _ => innermost_loop,
            };
            pending.push((index + 1, after(false)?, head));
        }
    }
    Ok(flow)
}
