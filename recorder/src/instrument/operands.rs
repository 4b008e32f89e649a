//! Where each call of a code object has its operands, whether or not the code is selected.
//!
//! Before 3.14 a running frame does not say how deep its stack is, so that is worked out from the
//! bytecode, once the code first calls a Python function.

use ttd_format::bytecode::handlers;

use super::bytecode::{Instruction, Program};
use super::flow::{self, Flow};
use super::inject::CHECKPOINT;
use crate::cpython::arguments::{Arguments, Operands};
use crate::cpython::layout::layout;
use crate::cpython::marks::{Mark, Marks};
use crate::cpython::opcodes::Op;
use crate::cpython::{CodeObj, Frame};

const INTRINSIC_LIST_TO_TUPLE: u32 = 6;

/// An entry for each two-byte unit, up to the last call.
pub type OperandTable = Box<[Operands]>;

pub static OPERAND_TABLES: Marks<OperandTable> = Marks::new();

/// Those of the instruction that `frame` is at. It may be null, or one of the interpreter's own.
#[inline(always)]
pub fn operands_of(frame: Frame) -> Option<Operands> {
    let code = frame.is_python().then(|| frame.code())?;
    let table = match OPERAND_TABLES.of(code) {
        Mark::Original(table) => table,
        _ => attach_table(frame)?,
    };
    table.get(frame.instruction_in(code)).copied()
}

#[cold]
#[inline(never)]
fn attach_table(frame: Frame) -> Option<&'static OperandTable> {
    // The code beneath an inlined `__init__` is in read-only memory.
    let code = frame.and_callers().next().filter(|&first| first == frame)?.code();
    let analyse = || {
        let entries = handlers::decode(code.exception_table())?;
        let program = Program::decode(code.bytecode()?.bytes(), &[], &entries).ok()?;
        let flow = flow::analyse(&program, code.stack_size()).ok()?;
        Some(table(code, &program, &flow))
    };
    OPERAND_TABLES.attach(code, Box::new(analyse().unwrap_or_default()))
}

fn table(code: CodeObj, program: &Program, flow: &Flow) -> OperandTable {
    let mut table = Vec::new();
    for (index, instruction) in program.instructions.iter().enumerate() {
        if let Some(operands) = operands(program, flow, index, code.slot_names().len()) {
            table.resize(instruction.origin as usize, Operands::default());
            table.push(operands);
        }
    }
    table.into()
}

fn operands(program: &Program, flow: &Flow, index: usize, variables: usize) -> Option<Operands> {
    let call = &program.instructions[index];
    let is_listed = match call.op() {
        Op::Call => true,
        Op::CallUnpacking if layout().inlines_unpacking_calls => false,
        _ => return None,
    };
    let depth = flow.states[index]?.depth;
    // The result takes the place of the first operand.
    let first = depth.checked_add_signed(flow::effect(call, false)? - 1)?;
    let arguments = if is_listed {
        Arguments::Listed(call.argument.try_into().ok()?)
    } else if layout().stacks_unpacked_tuple || is_given_tuple(program, flow, index, first + 3) {
        Arguments::Packed { has_keywords: depth > first + 3 }
    } else {
        return None;
    };
    Some(Operands { first: (variables + first as usize).try_into().ok()?, arguments })
}

/// Whether the operand that brings the stack to `depth` for the call at `index` is a new tuple on
/// every path. Any other sequence may have been freed, with its address left in the slot.
fn is_given_tuple(program: &Program, flow: &Flow, index: usize, depth: u32) -> bool {
    let code = &program.instructions;
    let makes_tuple = |maker: &Instruction| {
        maker.op() == Op::BuildTuple
            || maker.op() == Op::Intrinsic && maker.argument == INTRINSIC_LIST_TO_TUPLE
    };
    let Some(last) = (1..=index).rfind(|&next| flow.depth(next) <= depth) else { return false };
    let mut next = last;
    // In a copy, checkpoints may stand between the two.
    while let [.., _, load, negate, pop] = &code[..next]
        && [load, negate, pop].map(Instruction::op) == CHECKPOINT
    {
        next -= CHECKPOINT.len();
    }
    makes_tuple(&code[next - 1])
        && !code.iter().filter_map(Instruction::jump).any(|target| (next..=last).contains(&target))
}
