//! What is done to code that is not selected. It gets no checkpoints, but its writes must be seen.

use crate::cpython::CodeObj;
use crate::cpython::layout::layout;
use crate::cpython::opcodes::{Op, Opcode};

/// `BINARY_OP`'s argument for `|=`.
const IN_PLACE_OR: usize = 20;

/// Keeps its stores of items going through their types' slots. Says whether it binds names outside
/// its frame: globals, a namespace's names or an outer function's variables, which have no slot.
pub fn prepare(code: CodeObj) -> bool {
    let Some(bytecode) = code.bytecode() else { return true };
    let (units, _) = bytecode.bytes().as_chunks::<2>();
    let first_free = code.slot_names().len() - code.free_slots();
    let (mut index, mut extension, mut binds_names) = (0, 0, false);
    while let Some(&[number, low]) = units.get(index) {
        let Some(opcode) = Opcode::numbered(number) else { return true };
        let argument = std::mem::take(&mut extension) << 8 | usize::from(low);
        let is_whole = index + usize::from(opcode.caches) < units.len();
        match opcode.op {
            Op::ExtendedArg => extension = argument,
            Op::StoreItem if is_whole => code.keep_generic(index, opcode),
            Op::Binary
                if is_whole && argument == IN_PLACE_OR && layout().specialises_dict_merge =>
            {
                code.keep_generic(index, opcode)
            }
            Op::StoreGlobal | Op::DeleteGlobal | Op::StoreName | Op::DeleteName => {
                binds_names = true
            }
            Op::StoreCell | Op::DeleteCell => binds_names |= argument >= first_free,
            // Such as `from module import *`.
            Op::FillNamespace | Op::Intrinsic => {
                binds_names |= code.flags() & CodeObj::OPTIMIZED == 0
            }
            _ => {}
        }
        index += 1 + usize::from(opcode.caches);
    }
    binds_names
}
