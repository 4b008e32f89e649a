//! Keeps the interpreter from the specialised instructions that write to a container in line.

use super::interpreter::list_append_field;
use super::layout::layout;
use super::object::{read, write};
use super::opcodes::{Op, Opcode};
use super::{CodeObj, Frame, Obj, Thread};

/// An instruction specialises when its counter runs out. From 3.13 this one never does, and before
/// that it lasts for 4,095 runs.
const LONGEST_WAIT: u16 = u16::MAX;
/// The low bits of a counter say how long it started out, up to this for the interpreter's own.
const LONGEST_BACKOFF: u16 = 12;
/// The opcodes from here up are `sys.monitoring`'s, which keeps the real one elsewhere.
const FIRST_MONITORED: u8 = 230;

impl CodeObj {
    /// Makes the instruction at this index the generic `opcode`, which has a counter, for good.
    pub fn keep_generic(self, index: usize, opcode: Opcode) {
        assert!(opcode.caches > 0 && index + 1 < self.0.size());
        let place = self.instructions() + 2 * index;
        if read::<u8>(place) < FIRST_MONITORED {
            write(place, opcode.number);
        }
        write(place + 2, LONGEST_WAIT);
    }
}

impl Thread {
    /// Winds the counter up again if the running instruction is a store of an item that
    /// [`CodeObj::keep_generic`] has had.
    #[inline]
    pub fn keep_store_generic(self) {
        let frame = if self.is_null() { Frame::NONE } else { self.frame() };
        if frame == Frame::NONE {
            return;
        }
        let (place, number) = (frame.place(), read::<u8>(frame.place()));
        let is_store = layout().adaptive_item_store == Some(number)
            || Opcode::numbered(number).is_some_and(|opcode| opcode.op == Op::StoreItem);
        if is_store && read::<u16>(place + 2) & 15 >= LONGEST_BACKOFF {
            write(place + 2, LONGEST_WAIT);
        }
    }
}

/// The interpreter appends in line when a call's callee is the `list.append` that it has cached.
pub fn generalise_list_append() {
    if let Some(field) = list_append_field() {
        write(field, Obj::NULL);
    }
}
