//! Decides which checkpoints go where.

use super::bytecode::{Instruction, Program};
use super::flow::{self, Flow};
use super::lines::LineEvents;
use super::site::{Action, Call, Site};
use super::stores;
use crate::cpython::CodeObj;
use crate::cpython::layout::layout;
use crate::cpython::opcodes::Op;

const INTRINSIC_IMPORT_STAR: u32 = 2;

/// The checkpoints around one instruction, in the order in which they stand before it.
#[derive(Default)]
pub struct Placement {
    /// Reached only from the call before.
    pub after_call: Option<Site>,
    /// Reached only by exceptions.
    pub handler: Option<Site>,
    /// Reached only by the edges that are line steps.
    pub line: Option<Site>,
    /// Reached by every edge.
    pub action: Option<Site>,
    /// The instruction before this one runs on into it with no line step.
    pub entered_quietly: bool,
    /// This instruction's jump is a line step.
    pub jump_fires: bool,
    /// An exception from here reaches a checkpoint before it leaves the frame.
    pub is_covered: bool,
    pub catch: Option<Catch>,
}

/// An exception from this instruction first goes to a checkpoint, which passes it on.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Catch {
    /// How much of the stack is kept until then. Loops' iterators are, so that a generator is
    /// closed after the exception step and not before it.
    pub depth: u32,
    pub slot: u32,
    /// The instruction, if it is a bare `raise`.
    pub reraise: Option<u32>,
    pub ends_iteration: bool,
}

pub fn plan(code: CodeObj, program: &Program, flow: &Flow) -> Vec<Placement> {
    let mut places: Vec<Placement> =
        program.instructions.iter().map(|_| Placement::default()).collect();
    place_lines(program, flow, &mut places);
    let slots = code.slot_names().len() as u32;
    let created =
        program.instructions.iter().position(|instruction| instruction.op() == Op::ReturnGenerator);
    for index in
        (created.unwrap_or(flow.entry)..places.len()).filter(|&index| flow.states[index].is_some())
    {
        let instruction = &program.instructions[index];
        if let Some(action) = action(code, program, flow, index, slots + flow.depth(index)) {
            places[index].action = Some(Site::new(None, instruction.origin, action));
        }
        if code.stack_size() > 0 {
            places[index].is_covered = true;
            places[index].catch = catch(program, flow, index, slots);
        }
    }
    places
}

fn place_lines(program: &Program, flow: &Flow, places: &mut [Placement]) {
    let (code, lines) = (&program.instructions, LineEvents::new(program, flow));
    let line = |at: usize| Some(Site::new(Some(code[at].origin), code[at].origin, Action::None));
    let edge = |places: &mut [Placement], from: usize, to: usize| {
        let fires = lines.fires(from, to);
        if fires {
            places[to].line = line(to);
        }
        fires
    };
    // What an exhausted loop jumps over never runs; the edge that counts starts at its head.
    let mut skipped = vec![false; code.len()];
    for (index, instruction) in
        code.iter().enumerate().filter(|(index, _)| flow.states[*index].is_some())
    {
        if let Some(target) = instruction.jump() {
            let landing = target
                + if instruction.op() == Op::ForIter { layout().skipped_after_loop } else { 0 };
            if instruction.op() == Op::JumpBackward && lines.fires(index, target) {
                // The jump lets other threads run, so no step may be left unlogged across it.
                places[index].action = line(target);
            } else if landing == target {
                places[index].jump_fires = edge(places, index, target);
            } else if landing < code.len() {
                skipped[target..landing].fill(true);
                places[landing].entered_quietly = !edge(places, index, landing);
            }
        }
        if instruction.falls_through() && !skipped[index] {
            places[index + 1].entered_quietly = !edge(places, index, index + 1);
            if lines.fires_after_python_call(index) {
                places[index + 1].after_call =
                    Some(Site::new(None, code[index + 1].origin, Action::AfterCall));
            }
        }
        if let Some(handler) = instruction.handler.filter(|to| lines.is_watched(to.target)) {
            places[handler.target].handler =
                Some(Site::new(None, code[handler.target].origin, Action::Handler));
        }
    }
}

/// `top` is the slot just past the top of the stack.
fn action(code: CodeObj, program: &Program, flow: &Flow, index: usize, top: u32) -> Option<Action> {
    let instruction = &program.instructions[index];
    let argument = instruction.argument;
    let name = || code.names().get(argument as usize).copied();
    let below = |count: u32| top.checked_sub(count);
    let source = || stores::source(program, flow, index);
    Some(match instruction.op() {
        Op::Return => Action::Return { value: below(1)? },
        Op::ReturnConst => {
            Action::ReturnConstant { value: *code.constants().get(argument as usize)? }
        }
        Op::Reraise => Action::Reraise { position: below(1 + argument).filter(|_| argument > 0) },
        Op::KwNames | Op::Precall | Op::Call | Op::CallUnpacking => {
            return call(program, index, top);
        }
        Op::StoreAttr => {
            Action::Attribute { owner: below(1)?, name: name()?, value: below(2), source: source() }
        }
        Op::DeleteAttr => {
            Action::Attribute { owner: below(1)?, name: name()?, value: None, source: source() }
        }
        Op::StoreItem => {
            Action::Item { owner: below(2)?, key: below(1)?, value: below(3), source: source() }
        }
        Op::DeleteItem => {
            Action::Item { owner: below(2)?, key: below(1)?, value: None, source: source() }
        }
        Op::StoreSlice => Action::Slice { owner: below(3)?, start: below(2)? },
        Op::StoreCell => Action::Cell { cell: argument, value: below(1), source: source() },
        Op::DeleteCell => Action::Cell { cell: argument, value: None, source: source() },
        op @ (Op::StoreGlobal | Op::StoreName | Op::DeleteGlobal | Op::DeleteName) => {
            Action::Name {
                name: name()?,
                global: matches!(op, Op::StoreGlobal | Op::DeleteGlobal),
                value: below(1).filter(|_| matches!(op, Op::StoreGlobal | Op::StoreName)),
                source: source(),
            }
        }
        Op::FillNamespace => Action::Use { object: None },
        Op::Intrinsic if argument == INTRINSIC_IMPORT_STAR => Action::Use { object: None },
        Op::EnterContext => Action::Use { object: Some(below(1)?) },
        _ => return None,
    })
}

/// A call may be up to three instructions that must stay together; its checkpoint precedes them.
fn call(program: &Program, index: usize, top: u32) -> Option<Action> {
    let is_prelude =
        |instruction: &Instruction| matches!(instruction.op(), Op::KwNames | Op::Precall);
    if is_prelude(&program.instructions[index - 1]) {
        return None;
    }
    let rest = &program.instructions[index..];
    let group = &rest[..=rest.iter().position(|instruction| !is_prelude(instruction))?];
    let effect: i32 =
        group.iter().map(|instruction| flow::effect(instruction, false)).sum::<Option<i32>>()?;
    let (call, operands) = (group.last()?, u32::try_from(1 - effect).ok()?);
    let unpacks = call.op() == Op::CallUnpacking;
    // `CALL_KW` has the keywords' names on top, which are of no interest.
    Some(Action::Call(Call {
        first: top.checked_sub(operands)?,
        operands: if unpacks { operands } else { call.argument + 2 },
        unpacks,
        has_keywords: group[0].op() == Op::KwNames || operands != call.argument + 2,
        last: call.origin,
    }))
}

fn catch(program: &Program, flow: &Flow, index: usize, slots: u32) -> Option<Catch> {
    let instruction = &program.instructions[index];
    // These only pass on an exception that has had its step.
    if matches!(instruction.op(), Op::Reraise | Op::CleanupThrow | Op::EndAsyncFor) {
        return None;
    }
    let depth = flow.loop_depth(index).max(instruction.handler.map_or(0, |handler| handler.depth));
    let handled_by = instruction.handler.map(|handler| program.instructions[handler.target].op());
    Some(Catch {
        depth,
        slot: slots + depth,
        reraise: (instruction.op() == Op::Raise && instruction.argument == 0)
            .then_some(instruction.origin),
        ends_iteration: matches!(handled_by, Some(Op::EndAsyncFor | Op::CleanupThrow)),
    })
}
