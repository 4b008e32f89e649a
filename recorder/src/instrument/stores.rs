//! Which variables can change between one checkpoint and the next, so that stores into them need
//! no checkpoints of their own.

use rustc_hash::FxHashMap;

use super::bytecode::{Instruction, Program};
use super::flow::Flow;
use super::inject::Sites;
use crate::cpython::opcodes::Op;
use crate::site::{Action, Site, Source, Store};

// `BINARY_OP`'s arguments.
const ADD: u32 = 0;
const IN_PLACE_ADD: u32 = 13;
const IN_PLACE_XOR: u32 = 25;

/// The slots that an instruction stores into, the one for the top of the stack first.
fn slots(instruction: &Instruction) -> [Option<u32>; 2] {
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

/// Fills in each site's stores, and returns a site for the start of the code.
pub fn assign(copy: &Program, sites: &mut Sites, sources: &FxHashMap<u32, Source>) -> Site {
    let mut is_checkpoint = vec![false; copy.instructions.len()];
    sites.iter().for_each(|(index, _)| is_checkpoint[*index] = true);
    let mut search = Search {
        copy,
        sources,
        is_checkpoint,
        visits: vec![[usize::MAX; 2]; copy.instructions.len()],
    };
    for (index, site) in sites {
        search.fill(site, *index + 1);
    }
    let mut start = Site::new(None, 0, Action::None);
    search.fill(&mut start, 0);
    start
}

struct Search<'a> {
    copy: &'a Program,
    sources: &'a FxHashMap<u32, Source>,
    is_checkpoint: Vec<bool>,
    /// The start of the latest search to reach each instruction, before and after any store.
    visits: Vec<[usize; 2]>,
}

impl Search<'_> {
    fn fill(&mut self, site: &mut Site, start: usize) {
        let (mut stores, mut pending) = (Vec::<Store>::new(), vec![(start, false)]);
        while let Some((index, mut has_stored)) = pending.pop() {
            let Some(instruction) = self.copy.instructions.get(index) else { continue };
            let visit = std::mem::replace(&mut self.visits[index][usize::from(has_stored)], start);
            if self.is_checkpoint[index] || visit == start {
                continue;
            }
            site.stores_early |= has_stored && may_run_other_code(instruction);
            let source = self.sources.get(&instruction.origin).copied().unwrap_or(Source::Any);
            for slot in slots(instruction).into_iter().flatten() {
                has_stored = true;
                match stores.iter_mut().find(|store| store.slot == slot) {
                    Some(store) if store.source != source => store.source = Source::Updated,
                    Some(_) => {}
                    None => stores.push(Store { slot, source }),
                }
            }
            // Any other exception reaches a checkpoint at once.
            let passes_on =
                matches!(instruction.op(), Op::Reraise | Op::CleanupThrow | Op::EndAsyncFor);
            let handler = instruction.handler.filter(|_| passes_on).map(|handler| handler.target);
            let next = instruction.falls_through().then_some(index + 1);
            pending.extend(
                [next, instruction.jump(), handler]
                    .into_iter()
                    .flatten()
                    .map(|next| (next, has_stored)),
            );
        }
        site.stores = stores.into();
    }
}

/// Finalisers aside, which can run almost anywhere.
fn may_run_other_code(instruction: &Instruction) -> bool {
    use Op::*;
    slots(instruction)[0].is_none()
        && !matches!(
            instruction.op(),
            LoadFast
                | LoadFastPair
                | LoadConst
                | Shuffle
                | Harmless
                | PopTop
                | Resume
                | Yield
                | JumpForward
                | JumpBackward
                | JumpBackwardQuietly
        )
}
