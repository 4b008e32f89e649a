//! Builds the copy's instructions from the original's and a plan.

use rustc_hash::FxHashMap;
use ttd_format::meta::Position;

use super::bytecode::{Instruction, Program, Role};
use super::plan::{Catch, Placement};
use super::site::{Action, Site};
use super::stores;
use crate::cpython::opcodes::{Op, Opcode};
use crate::cpython::{CodeObj, silent_close_flag};
use ttd_format::bytecode::handlers::Handler;

/// Each site, with the index of the copy's instruction that reaches it. The first stands for the
/// start of the code, and only a function has a checkpoint there.
pub type Sites = Vec<(usize, Site)>;

pub const CHECKPOINT: [Op; 3] = [Op::LoadConst, Op::Negate, Op::PopTop];
/// In instructions.
pub const CHECKPOINT_LENGTH: usize = CHECKPOINT.len();

/// The ways into an original instruction.
#[derive(Clone, Copy, Default)]
struct Entrances {
    by_exception: usize,
    with_line: usize,
    quiet: usize,
    itself: usize,
}

struct Builder {
    code: Vec<Instruction>,
    sites: Sites,
    opcodes: [Opcode; CHECKPOINT_LENGTH],
}

impl Builder {
    fn add(&mut self, opcode: Opcode, argument: u32, like: Instruction) {
        self.code.push(Instruction {
            opcode,
            argument,
            target: None,
            role: Role::Checkpoint,
            ..like
        });
    }

    /// Leaves the checkpoint's result on the stack.
    fn reach(&mut self, site: Site, like: Instruction) {
        self.add(self.opcodes[0], self.sites.len() as u32, like);
        self.sites.push((self.code.len(), site));
        self.add(self.opcodes[1], 0, like);
    }

    /// A handler that reports the exception and raises it again from where it came. Having no line,
    /// it is invisible to a trace function. The checkpoint itself puts the position beneath the
    /// exception, since a handler that asked for it would need one more slot than a frame has.
    fn stub(&mut self, site: Site, like: Instruction, depth: u32) -> Handler {
        let target = self.code.len();
        self.reach(site, like);
        self.add(Opcode::of(Op::Reraise), 1, like);
        self.code[target..].iter_mut().for_each(|instruction| instruction.role = Role::Handler);
        Handler { target, depth, pushes_position: false }
    }

    /// No signal is handled between `__enter__` and its `with` block, which the interpreter knows
    /// by a `LOAD_SPECIAL` just before the call. So one stands there again, and is jumped over.
    fn repeat_unreached(&mut self, previous: Instruction, like: Instruction) {
        let jump = self.code.len();
        self.add(Opcode::of(Op::JumpForward), 0, like);
        self.add(previous.opcode, previous.argument, like);
        self.code[jump].target = Some(self.code.len());
    }

    /// Returns where the checkpoint starts, or would have.
    fn checkpoint(&mut self, site: Option<Site>, like: Instruction) -> usize {
        let start = self.code.len();
        if let Some(site) = site {
            self.reach(site, like);
            self.add(self.opcodes[2], 0, like);
        }
        start
    }
}

/// Whether the first line needs a checkpoint for a store, and only the start leads to it. It can
/// then share the one there.
fn starts_by_storing(program: &Program, places: &[Placement]) -> bool {
    let code = &program.instructions;
    let is_joined = code
        .iter()
        .any(|other| [other.jump(), other.handler.map(|to| to.target)].contains(&Some(1)));
    let mut line = (1..code.len())
        .take_while(|&at| places[at].action.is_none() && (at == 1 || places[at].line.is_none()));
    code[0].op() == Op::Resume
        && places.get(1).is_some_and(|place| place.line.is_some() && !place.entered_quietly)
        && !is_joined
        && line.any(|at| stores::slots(&code[at])[0].is_some())
}

/// A checkpoint's load names its site until [`number_probes`] has run.
pub fn inject(code: CodeObj, program: &Program, mut places: Vec<Placement>) -> (Program, Sites) {
    let opcodes = CHECKPOINT.map(Opcode::of);
    let mut builder = Builder { code: Vec::new(), sites: Vec::new(), opcodes };
    let start = Site::new(None, 0, Action::Enter);
    let first = Instruction { handler: None, ..program.instructions[0] };
    if code.is_function() && starts_by_storing(program, &places) {
        builder.sites.push((0, start));
        builder.checkpoint(
            places[1].line.take().map(|line| Site { action: Action::Enter, ..line }),
            first,
        );
    } else if code.is_function() {
        builder.checkpoint(Some(start), first);
    } else {
        builder.sites.push((0, start));
    }
    let (mut entrances, mut ranges) = (Vec::new(), Vec::new());
    for (index, (&instruction, place)) in program.instructions.iter().zip(&mut places).enumerate() {
        let start = builder.checkpoint(place.after_call.take(), instruction);
        let hop = builder.code.len();
        let hops = place.entered_quietly && place.line.is_some();
        if hops {
            builder.add(Opcode::of(Op::JumpForward), 0, instruction);
        }
        let entrance = Entrances {
            by_exception: builder.checkpoint(place.handler.take(), instruction),
            with_line: builder.checkpoint(place.line.take(), instruction),
            quiet: builder.checkpoint(place.action.take(), instruction),
            itself: {
                let previous = program.instructions[index.saturating_sub(1)];
                if previous.op() == Op::LoadSpecial && instruction.op() == Op::Call {
                    builder.repeat_unreached(previous, instruction);
                }
                builder.code.len()
            },
        };
        if hops {
            builder.code[hop].target = Some(entrance.quiet);
        }
        // Closing a generator is a step only if it runs.
        let dropped = if instruction.op() == Op::Resume && instruction.argument & 3 != 0 {
            silent_close_flag()
        } else {
            0
        };
        builder.code.push(Instruction { argument: instruction.argument & !dropped, ..instruction });
        entrances.push(entrance);
        ranges.push(start..builder.code.len());
    }
    let last = Instruction {
        handler: None,
        position: Position::default(),
        ..program.instructions[program.instructions.len() - 1]
    };
    let way_out = builder.stub(
        Site::new(None, last.origin, Action::Unwind { exception: code.slot_names().len() as u32 }),
        last,
        0,
    );
    let mut stubs = FxHashMap::default();
    for (index, (original, place)) in program.instructions.iter().zip(&places).enumerate() {
        builder.code[entrances[index].itself].target =
            original.target.map(|target| match entrances[target] {
                entrance if original.op() == Op::EndAsyncFor => entrance.itself,
                entrance if place.jump_fires => entrance.with_line,
                entrance => entrance.quiet,
            });
        let mut handler = original
            .handler
            .map(|handler| Handler { target: entrances[handler.target].by_exception, ..handler });
        handler = handler.or(place.is_covered.then_some(way_out));
        if let Some(catch) = place.catch {
            let like = Instruction { handler, position: Position::default(), ..*original };
            let Catch { slot: exception, ends_iteration, .. } = catch;
            let action =
                Action::Raised { exception, reraise: catch.reraise.is_some(), ends_iteration };
            let stub = || builder.stub(Site::new(None, original.origin, action), like, catch.depth);
            handler = Some(*stubs.entry((catch, handler)).or_insert_with(stub));
        }
        builder.code[ranges[index].clone()]
            .iter_mut()
            .for_each(|instruction| instruction.handler = handler);
    }
    (Program { instructions: builder.code }, builder.sites)
}

/// Points each checkpoint at a constant, from `first` on. Returns the site of each in turn.
pub fn number_probes(copy: &mut Program, first: usize) -> Vec<usize> {
    let loads = copy.instructions.iter_mut().filter(|instruction| {
        instruction.role != Role::Original && instruction.op() == Op::LoadConst
    });
    loads
        .zip(first as u32..)
        .map(|(load, constant)| std::mem::replace(&mut load.argument, constant) as usize)
        .collect()
}
