//! Ends the lives of a code object, its copy and their unit.
//!
//! The copy owns the unit and the original owns the copy, until only frames are left to need it.
//! So neither outlives its use, and the original dies when it would have unrecorded.

use super::probe;
use crate::cpython::global::GilCell;
use crate::cpython::marks::{self, RawMark};
use crate::cpython::{CodeObj, Owned, TypeSlot, Unsupported, in_main_interpreter, known};
use crate::instrument::operands::OPERAND_TABLES;
use crate::instrument::unit::{self, MARKS, Mark};

static DEALLOCATE: GilCell<extern "C" fn(CodeObj)> = GilCell::new(deallocate);

pub fn install() -> Result<(), Unsupported> {
    if !MARKS.is_reserved() {
        // First, so that the room made for a mark has a place for this too.
        OPERAND_TABLES.reserve(free_operand_table)?;
        MARKS.reserve(free_mark)?;
        // SAFETY: it has the slot's signature, and frees the code or else revives it.
        DEALLOCATE.set(unsafe { known().code.replace(TypeSlot::Dealloc, deallocate) });
    }
    Ok(())
}

extern "C" fn free_operand_table(mark: RawMark) {
    // SAFETY: the interpreter passes each mark of this slot once, as its code dies.
    unsafe {
        if let marks::Mark::Original(_) = OPERAND_TABLES.decode(mark) {
            OPERAND_TABLES.free_record(mark);
        }
    }
}

extern "C" fn free_mark(mark: RawMark) {
    // SAFETY: the interpreter passes each mark of this slot once, as its code dies.
    match unsafe { MARKS.decode(mark) } {
        // SAFETY: the original owns a reference to the copy.
        Mark::Original(unit) => drop(unsafe { Owned::take_over(unit.copy.object()) }),
        Mark::Copy(unit) => {
            if unit.owns_original.get() {
                MARKS.erase(unit.original);
                // SAFETY: `deallocate` gave the unit this reference.
                drop(unsafe { Owned::take_over(unit.original.object()) });
            }
            unit::start_generation();
            probe::retire(unit.copy.constants());
            // SAFETY: no frame runs the copy any more, and the original has lost its mark.
            unsafe { MARKS.free_record(mark) };
        }
        Mark::Undecided | Mark::Skipped(_) => {}
    }
}

/// A frame that runs the copy would have kept the original alive, so the two swap places.
extern "C" fn deallocate(code: CodeObj) {
    if in_main_interpreter()
        && let Mark::Original(unit) = code.mark()
        && unit.copy.object().references() > 1
    {
        code.object().retain().leak();
        unit.owns_original.set(true);
        // SAFETY: the original owns a reference to the copy, which it gives up here.
        return drop(unsafe { Owned::take_over(unit.copy.object()) });
    }
    DEALLOCATE.get()(code);
}
