//! Where `sys.settrace` would report a line.
//!
//! That depends on the instruction that ran before, so it is a property of edges. The rules are
//! those of `maybe_call_line_trace` in 3.11's Python/ceval.c, and from 3.12 those of
//! `initialize_lines` and `_Py_call_instrumentation_line` in Python/instrumentation.c.

use super::bytecode::Program;
use super::flow::Flow;
use crate::cpython::layout::layout;
use crate::cpython::opcodes::Op;

pub struct LineEvents<'a> {
    program: &'a Program,
    entry: usize,
    /// The instructions at which the interpreter looks for a change of line at all.
    watched: Vec<bool>,
}

impl<'a> LineEvents<'a> {
    pub fn new(program: &'a Program, flow: &Flow) -> Self {
        let code = &program.instructions;
        let mut watched = vec![!layout().has_monitoring; code.len()];
        let mut current = None;
        for (index, instruction) in code.iter().enumerate().skip(flow.entry) {
            if !matches!(
                instruction.op(),
                Op::EndAsyncFor | Op::EndFor | Op::EndSend | Op::Resume | Op::PopIter
            ) {
                watched[index] |= instruction.position.line != current;
                current = instruction.position.line;
            }
            let skipped = usize::from(
                matches!(instruction.op(), Op::ForIter | Op::Send) && layout().has_monitoring,
            );
            let handler = instruction
                .handler
                .map(|handler| handler.target)
                .filter(|&target| code[target].op() != Op::EndAsyncFor);
            for target in
                instruction.jump().map(|target| target + skipped).into_iter().chain(handler)
            {
                if let Some(watched) = watched.get_mut(target) {
                    *watched = true;
                }
            }
        }
        for (index, instruction) in code.iter().enumerate() {
            watched[index] &= index > flow.entry
                && instruction.position.line.is_some()
                && !matches!(instruction.op(), Op::Resume | Op::EndFor | Op::PopIter);
        }
        Self { program, entry: flow.entry, watched }
    }

    pub fn is_watched(&self, index: usize) -> bool {
        self.watched[index]
    }

    /// Whether the same line is reported again once `call` has run a Python function.
    pub fn fires_after_python_call(&self, call: usize) -> bool {
        layout().repeats_line_after_call
            && self.program.instructions[call].op() == Op::Call
            && self.watched[call + 1]
            && !self.fires(call, call + 1)
    }

    /// Whether going from one instruction straight to another is a line step.
    pub fn fires(&self, from: usize, to: usize) -> bool {
        let (source, target) = (&self.program.instructions[from], &self.program.instructions[to]);
        let (loops, restarts) = if layout().has_monitoring {
            (source.op() == Op::JumpBackward, source.op() == Op::Resume)
        } else {
            (to < from && target.op() != Op::Send, from <= self.entry)
        };
        self.watched[to] && (source.position.line != target.position.line || loops || restarts)
    }
}

#[cfg(test)]
mod tests {
    use super::super::assembler::assemble;
    use super::*;

    #[test]
    fn a_line_is_reported_on_entry_and_at_each_turn_of_a_loop() {
        let program = assemble(&[
            (1, "RESUME", 0),
            (1, "NOP", 0),
            (2, "NOP", 0),
            (2, "NOP", 0),
            (2, "JUMP_BACKWARD", 2),
            (3, "JUMP_FORWARD", 6),
            (3, "NOP", 0),
        ]);
        let events = LineEvents::new(&program, &Flow { states: Vec::new(), entry: 0 });
        assert!(events.fires(1, 2));
        assert!(!events.fires(2, 3), "the line is the same");
        assert!(events.fires(4, 2), "a loop goes round on one line");
        assert!(!events.fires(5, 6), "a jump goes forward on one line");
    }
}
