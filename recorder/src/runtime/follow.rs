//! Frames that began before the recording did.
//!
//! One that runs the original code has no checkpoints, so a trace function reports its lines.
//! Each line counts as unrecorded code that was given all of the frame's variables: what it
//! changed is found by comparing.

use ttd_format::{FrameId, Token};

use super::recorder::Recorder;
use super::stacks::Activation;
use crate::cpython::{Frame, Obj, Owned, Thread};
use crate::heap::audit::Recipient;
use crate::instrument::unit::{Mark, Unit};
use crate::instrument::unselected;

/// In a recording that starts midway, the ids below this are for frames whose call it lacks.
pub const FIRST_CALL: FrameId = FrameId(1 << 20);

/// What a trace function is told.
pub enum Event {
    Line,
    Raise(Obj),
    Resume,
    Yield(Obj),
    Return(Obj),
    Unwind,
}

pub struct Followed {
    /// Each one's code is held, so that no other frame at its address can be taken for it.
    frames: Vec<(Frame, &'static Unit, Owned)>,
    next_id: FrameId,
}

impl Followed {
    pub fn new(is_midway: bool) -> Self {
        Self { frames: Vec::new(), next_id: if is_midway { FrameId(1) } else { FIRST_CALL } }
    }

    #[inline]
    pub fn unit(&self, frame: Frame) -> Option<&'static Unit> {
        let mut frames = self.frames.iter().rev();
        let found = frames.find(|(other, unit, _)| *other == frame && unit.copy == frame.code());
        found.map(|&(_, unit, _)| unit)
    }
}

impl Recorder {
    /// Prepares an activation whose frame is already under way, unless the ids have run out.
    #[cold]
    pub fn take_as_begun(&mut self, activation: &mut Activation) -> bool {
        let id = self.followed.next_id;
        (activation.id, activation.described_in) = (id, 0);
        activation.site = activation.unit.site_before(activation.frame.instruction());
        self.followed.next_id = FrameId(FIRST_CALL.0.min(id.0 + 1));
        id != FIRST_CALL
    }

    /// Takes on the selected frames that are running, if `follows`. Says whether any of them
    /// needs the trace function.
    pub fn join_stack(&mut self, follows: bool) -> bool {
        let thread = Thread::current();
        let running: Vec<Frame> = thread.frame().and_callers().collect();
        self.switch_strand(None, thread.number());
        for (depth, &frame) in running.iter().enumerate().rev() {
            let caller = running.get(depth + 1).copied().unwrap_or(Frame::NONE);
            if !matches!(frame.code().mark(), Mark::Copy(_)) {
                unselected::prepare(frame.code());
            }
            // Asked in any case, as the functions of `-c` are known by their descent from it.
            let Some(provenance) = self.select(caller, frame).filter(|_| follows) else { continue };
            let unit = match frame.code().mark() {
                Mark::Copy(unit) => self.is_admitted(caller, frame, unit).then_some(unit),
                _ => self.enrol(frame, provenance, Unit::uninstrumented(frame.code())),
            };
            let Some(unit) = unit else { return false };
            if unit.copy == unit.original {
                self.followed.frames.push((frame, unit, frame.code().object().retain()));
            }
            let mut node = self.new_activation(None, frame, unit);
            let activation = &mut node.value;
            self.take_as_begun(activation);
            (activation.caller, activation.serves_outside) = (caller, true);
            activation.is_in_unrecorded = true;
            if frame.is_generator() {
                activation.task = self.task_entered();
            }
            self.stacks.current.frames.push(node);
            self.top = frame;
        }
        !self.followed.frames.is_empty()
    }

    /// The unit of a frame that the trace function reports on.
    pub fn followed_unit(&self, frame: Frame) -> Option<&'static Unit> {
        self.followed.unit(frame)
    }

    pub fn follow(&mut self, frame: Frame, unit: &'static Unit, event: Event) {
        if matches!(event, Event::Resume) {
            let caller = frame.and_callers().nth(1).unwrap_or(Frame::NONE);
            self.needs_catch_up = true;
            self.enter(Thread::current(), caller, frame, unit);
            return self.let_run(frame);
        }
        self.note_unrecorded();
        if let Event::Yield(value) = event {
            return self.exit(frame, value);
        }
        if !self.arrive(frame) {
            return;
        }
        let at = self.stacks.top().position();
        match event {
            Event::Return(value) => self.depart(Token::Return { at }, Some(value)),
            Event::Unwind => self.depart(Token::Unwind { at }, None),
            Event::Raise(exception) => {
                self.turn_chunk();
                self.heap.raised(exception);
                self.step_with_value(Token::Raise { at }, Some(exception));
            }
            _ => self.step_to_line(at),
        }
        if self.top == frame {
            self.let_run(frame);
        } else {
            self.followed.frames.retain(|(other, ..)| *other != frame);
        }
    }

    fn let_run(&mut self, frame: Frame) {
        let variables = (0..self.stacks.top().unit.slots).map(|slot| frame.slot(slot));
        self.expose(variables.chain([frame.namespace(), frame.globals()]), Recipient::Native);
    }
}
