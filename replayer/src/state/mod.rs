//! The program at one step.

mod doubts;
pub(crate) mod element;
mod frame;
mod source_place;
mod value_place;
mod view;

use std::cell::{OnceCell, RefCell};
use std::sync::Arc;

use ttd_format::{CodeId, FrameId, ObjectId, Step, StrandId};

use crate::error::Result;
use crate::store::{Activation, Chunk, Drifts, Event, Heap, Machine, Object, Timeline, Value};

pub(crate) use frame::{Binding, Home};
pub use frame::{Frame, Scope, UnrecordedFrame, Variable};
pub use source_place::{PlacedStep, SourcePlace};
pub use value_place::ValuePlace;
pub use view::{ChildGroup, Marks, ObjectView, Omitted, View};

/// How many steps a state can go back before it must run its chunk again.
const REWIND: u64 = 1024;

/// A movable position in a [`Timeline`]. What it shows depends on its step alone.
///
/// Moving forwards costs only the steps in between; any other move costs at most one chunk.
pub struct State {
    timeline: Arc<Timeline>,
    pub(crate) chunk: Arc<Chunk>,
    pub(crate) machine: Machine,
    /// The machine at an earlier step of its chunk, or at the same one.
    checkpoint: Arc<Machine>,
    pub(crate) heap: RefCell<Heap>,
    /// Where objects are looked up, if this is a stack that stopped before then.
    pub(crate) present: Option<Box<State>>,
    /// Those that reach into the chunk.
    drifts: OnceCell<Drifts>,
    pub(crate) layouts: RefCell<Vec<FieldLayout>>,
}

/// Where a class's instances keep an attribute throughout one chunk.
pub(crate) struct FieldLayout {
    pub class: ObjectId,
    pub name: String,
    /// `None` if it is not simply one of their fields.
    pub field: Option<usize>,
}

impl State {
    pub fn new(timeline: &Arc<Timeline>, step: Step) -> Result<Self> {
        let chunk = timeline.chunk(timeline.chunk_of(step)?)?;
        let mut machine = Machine::new(&chunk);
        machine.run_to(&chunk, chunk.steps.start.max(Step(step.0.saturating_sub(REWIND))))?;
        let checkpoint = Arc::new(machine.clone());
        machine.run_to(&chunk, step)?;
        let (timeline, heap, drifts) = (Arc::clone(timeline), RefCell::default(), OnceCell::new());
        let layouts = RefCell::default();
        Ok(Self { timeline, chunk, machine, checkpoint, heap, present: None, drifts, layouts })
    }

    /// Another position at the same step.
    pub fn fork(&self) -> Self {
        self.with(&self.machine)
    }

    /// Another position at the earliest step to which this one can go back cheaply.
    pub(crate) fn rewound(&self) -> Self {
        self.with(&self.checkpoint)
    }

    fn with(&self, machine: &Machine) -> Self {
        Self {
            timeline: Arc::clone(&self.timeline),
            chunk: Arc::clone(&self.chunk),
            machine: machine.clone(),
            checkpoint: Arc::clone(&self.checkpoint),
            heap: RefCell::default(),
            present: None,
            drifts: OnceCell::new(),
            layouts: RefCell::default(),
        }
    }

    /// Moves to `step`. After an error it is where it was.
    #[inline]
    pub fn seek(&mut self, step: Step) -> Result<()> {
        let current = self.step();
        if !(current..self.chunk.steps.end).contains(&step) {
            return self.jump(step);
        }
        self.machine.run_to(&self.chunk, step).or_else(|error| {
            self.machine = Machine::clone(&self.checkpoint);
            self.machine.run_to(&self.chunk, current)?;
            Err(error)
        })
    }

    fn jump(&mut self, step: Step) -> Result<()> {
        let checkpoint = self.checkpoint.next_step.0 - 1;
        if step < self.step()
            && (checkpoint..checkpoint.saturating_add(2 * REWIND)).contains(&step.0)
        {
            self.machine = Machine::clone(&self.checkpoint);
            return self.machine.run_to(&self.chunk, step);
        }
        let mut there = Self::new(&self.timeline, step)?;
        there.heap = self.heap.take().into();
        if there.chunk.index == self.chunk.index {
            there.drifts = std::mem::take(&mut self.drifts);
        }
        *self = there;
        Ok(())
    }

    pub fn timeline(&self) -> &Arc<Timeline> {
        &self.timeline
    }

    pub fn step(&self) -> Step {
        Step(self.machine.next_step.0 - 1)
    }

    pub fn event(&self) -> Event {
        self.machine.event
    }

    /// What this step returns, yields or raises.
    pub fn operand(&self) -> Result<Option<Value>> {
        Ok(Some(self.chunk.resolve(self.machine.operand)?).filter(Value::is_bound))
    }

    pub fn thread(&self) -> u32 {
        self.machine.strand.thread
    }

    pub fn strand(&self) -> StrandId {
        self.machine.strand.id
    }

    /// How many recorded frames the running stack has; at least one.
    pub fn depth(&self) -> usize {
        self.machine.strand.stack.len()
    }

    /// The running frame's id, without the cost of [`State::top`].
    pub fn frame_id(&self) -> FrameId {
        self.running().id
    }

    pub fn code_id(&self) -> CodeId {
        self.running().code
    }

    /// The instruction at which the running frame starts a line, if this is a `line` step.
    pub fn line_start(&self) -> Option<u32> {
        self.running().at.filter(|_| self.event() == Event::Line)
    }

    pub fn top(&self) -> Result<Frame<'_>> {
        Frame::new(self, self.running())
    }

    /// The recorded frames of the running stack, outermost first.
    pub fn frames(&self) -> impl DoubleEndedIterator<Item = Result<Frame<'_>>> + ExactSizeIterator {
        self.machine.strand.stack.iter().map(|activation| Frame::new(self, activation))
    }

    /// The recorded frame `up` calls out from the running one, or the outermost.
    pub fn frame(&self, up: usize) -> Result<Frame<'_>> {
        Frame::new(self, &self.machine.strand.stack[(self.depth() - 1).saturating_sub(up)])
    }

    /// The frame with this id, if it is on the running stack.
    pub fn frame_with(&self, id: FrameId) -> Result<Option<Frame<'_>>> {
        let activation = self.machine.strand.stack.iter().rfind(|activation| activation.id == id);
        activation.map(|activation| Frame::new(self, activation)).transpose()
    }

    /// An object in its raw layout; [`State::view`] interprets it.
    pub fn object(&self, id: ObjectId) -> Result<Arc<Object>> {
        if let Some(present) = &self.present {
            return present.object(id);
        }
        self.object_at_own_step(id)
    }

    /// For a stack that has stopped, the object as it was then.
    pub(crate) fn object_at_own_step(&self, id: ObjectId) -> Result<Arc<Object>> {
        self.heap.borrow_mut().object(&self.timeline, id, self.step())
    }

    pub(crate) fn is_uncertain(&self, id: ObjectId, mutable: bool) -> Result<bool> {
        Ok(!self.doubts(id, mutable)?.is_empty())
    }

    /// The ranges of an object's items that unrecorded code may have changed by now.
    pub(crate) fn doubts(&self, id: ObjectId, mutable: bool) -> Result<Vec<std::ops::Range<u32>>> {
        if let Some(present) = &self.present {
            return present.doubts(id, mutable);
        }
        let drifts = self.drifts.get_or_init(|| self.timeline.drifts(self.chunk.index));
        Ok(drifts.doubts(id, mutable, self.step()))
    }

    #[inline]
    pub(crate) fn running(&self) -> &Activation {
        self.machine.strand.stack.last().expect("the machine stops only at a step with a frame")
    }
}
