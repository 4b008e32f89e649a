//! What is done to code that is not selected. It gets no checkpoints, but its writes must be seen.

use crate::cpython::CodeObj;
use crate::cpython::layout::layout;
use crate::cpython::marks::Care;
use crate::cpython::opcodes::{Op, Opcode};

/// `BINARY_OP`'s argument for `|=`.
const IN_PLACE_OR: usize = 20;

/// Names by which code asks for a count of references: `sys.getrefcount`, and numpy's `resize`.
const COUNTERS: [&[u8]; 2] = [b"getrefcount", b"resize"];

/// Every way of `getpass.getpass` ends in this function, with a terminal or without.
fn reads_password(code: CodeObj) -> bool {
    code.qualname().chars().data == b"_raw_input"
        && code.filename().string().ends_with("getpass.py")
}

/// Keeps its stores of items going through their types' slots, and says what its frames need.
pub fn prepare(code: CodeObj) -> Care {
    if reads_password(code) {
        return Care::Answer;
    }
    let Some(bytecode) = code.bytecode() else { return Care::Scope };
    let (units, _) = bytecode.bytes().as_chunks::<2>();
    let counts = code.names().iter().any(|name| COUNTERS.contains(&name.chars().data));
    let mut care = if counts { Care::Arguments } else { Care::None };
    let (mut index, mut extension) = (0, 0);
    while let Some(&[number, low]) = units.get(index) {
        let Some(opcode) = Opcode::numbered(number) else { return Care::Scope };
        let argument = std::mem::take(&mut extension) << 8 | usize::from(low);
        let merges = argument == IN_PLACE_OR && layout().specialises_dict_merge;
        if opcode.op == Op::ExtendedArg {
            extension = argument;
        } else if (opcode.op == Op::StoreItem || opcode.op == Op::Binary && merges)
            && index + 1 < units.len()
        {
            code.keep_generic(index, opcode);
        }
        care = care.and(care_for(code, opcode.op, argument));
        index += 1 + usize::from(opcode.caches);
    }
    care
}

fn care_for(code: CodeObj, op: Op, argument: usize) -> Care {
    let rebinding = |slot: usize| match 1u16.checked_shl(slot as u32) {
        _ if slot >= code.parameters() => Care::None,
        bit => bit.map_or(Care::Arguments, Care::Parameters),
    };
    match op {
        Op::StoreGlobal | Op::DeleteGlobal | Op::StoreName | Op::DeleteName => Care::Scope,
        // Such as `from module import *`.
        Op::FillNamespace | Op::Intrinsic if code.flags() & CodeObj::OPTIMIZED == 0 => Care::Scope,
        Op::StoreCell | Op::DeleteCell
            if argument + code.free_slots() >= code.slot_names().len() =>
        {
            Care::Scope
        }
        Op::StoreFast | Op::ClearFast | Op::StoreCell | Op::DeleteCell => rebinding(argument),
        Op::StoreFastLoadFast => rebinding(argument >> 4),
        Op::StoreFastPair => rebinding(argument >> 4).and(rebinding(argument & 15)),
        _ => Care::None,
    }
}
