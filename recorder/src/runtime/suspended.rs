//! The records of generators between runs. One that died meanwhile stays until its address is reused.

use rustc_hash::FxHashMap;

use super::linked_stack::Node;
use super::stacks::Activation;
use crate::cpython::Frame;

const RECENT: usize = 256;

type Record = Box<Node<Activation>>;

pub struct Suspended {
    /// Each frame has one place here, and goes to `others` when another needs it.
    recent: [Option<Record>; RECENT],
    others: FxHashMap<Frame, Record>,
}

impl Default for Suspended {
    fn default() -> Self {
        Self { recent: [const { None }; RECENT], others: FxHashMap::default() }
    }
}

impl Suspended {
    #[inline(always)]
    fn place(&mut self, frame: Frame) -> &mut Option<Record> {
        &mut self.recent[(frame.address() >> 4 ^ frame.address() >> 12) % RECENT]
    }

    /// Returns the record of a dead generator that it displaces.
    #[inline(always)]
    pub fn put(&mut self, record: Record) -> Option<Record> {
        let frame = record.value.frame;
        let displaced = self.place(frame).replace(record)?;
        if displaced.value.frame == frame { Some(displaced) } else { self.put_aside(displaced) }
    }

    #[inline(never)]
    fn put_aside(&mut self, record: Record) -> Option<Record> {
        self.others.insert(record.value.frame, record)
    }

    /// What was last suspended at the address of a generator's frame, if it passes a test.
    #[inline(always)]
    pub fn take_if(
        &mut self,
        frame: Frame,
        is_wanted: impl FnOnce(&Activation) -> bool,
    ) -> Option<Record> {
        if self.place(frame).as_ref().is_none_or(|record| record.value.frame != frame) {
            self.bring_back(frame)?;
        }
        self.place(frame).take_if(|record| is_wanted(&record.value))
    }

    #[inline(never)]
    fn bring_back(&mut self, frame: Frame) -> Option<()> {
        let record = self.others.remove(&frame)?;
        self.put(record);
        Some(())
    }
}
