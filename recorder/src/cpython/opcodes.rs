//! Each version's instruction set, as the instrumenter sees it.

use std::sync::LazyLock;

pub use ttd_format::bytecode::Jump;
use ttd_format::bytecode::Row;

use super::layout::layout;

macro_rules! roles {
    ($($role:ident: $($name:literal)|+,)*) => {
        /// What the instrumenter needs to know of an instruction, whatever the version.
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
        pub enum Op {
            #[default]
            Other,
            $($role,)*
        }

        fn role(name: &str) -> Op {
            match name {
                $($($name)|+ => Op::$role,)*
                _ => Op::Other,
            }
        }
    };
}

roles! {
    ExtendedArg: "EXTENDED_ARG",
    Resume: "RESUME",
    ReturnGenerator: "RETURN_GENERATOR",
    Return: "RETURN_VALUE",
    ReturnConst: "RETURN_CONST",
    Raise: "RAISE_VARARGS",
    Reraise: "RERAISE",
    CleanupThrow: "CLEANUP_THROW",
    EndAsyncFor: "END_ASYNC_FOR",
    JumpForward: "JUMP_FORWARD",
    JumpBackward: "JUMP_BACKWARD",
    JumpBackwardQuietly: "JUMP_BACKWARD_NO_INTERRUPT",
    ForIter: "FOR_ITER",
    EndFor: "END_FOR",
    PopIter: "POP_ITER",
    Send: "SEND",
    EndSend: "END_SEND",
    Yield: "YIELD_VALUE",
    KwNames: "KW_NAMES",
    Precall: "PRECALL",
    Call: "CALL" | "CALL_KW",
    CallUnpacking: "CALL_FUNCTION_EX",
    Binary: "BINARY_OP",
    Negate: "UNARY_NEGATIVE",
    PopTop: "POP_TOP",
    LoadConst: "LOAD_CONST",
    LoadFast: "LOAD_FAST" | "LOAD_FAST_BORROW",
    LoadFastPair: "LOAD_FAST_LOAD_FAST" | "LOAD_FAST_BORROW_LOAD_FAST_BORROW",
    Shuffle: "COPY" | "SWAP",
    Harmless: "NOP" | "NOT_TAKEN" | "PUSH_NULL" | "LOAD_SMALL_INT" | "LOAD_COMMON_CONSTANT",
    Read: "LOAD_ATTR" | "LOAD_METHOD" | "LOAD_SUPER_ATTR" | "LOAD_GLOBAL" | "LOAD_NAME"
        | "LOAD_DEREF" | "LOAD_CLOSURE" | "LOAD_FAST_CHECK" | "LOAD_ASSERTION_ERROR"
        | "BINARY_SUBSCR" | "BINARY_SLICE" | "COMPARE_OP" | "IS_OP" | "TO_BOOL" | "UNARY_NOT"
        | "UNARY_INVERT" | "UNARY_POSITIVE" | "BUILD_LIST" | "BUILD_MAP"
        | "BUILD_CONST_KEY_MAP" | "BUILD_SLICE" | "BUILD_STRING" | "FORMAT_VALUE" | "FORMAT_SIMPLE"
        | "FORMAT_WITH_SPEC" | "CONVERT_VALUE" | "MAKE_FUNCTION" | "SET_FUNCTION_ATTRIBUTE"
        | "POP_JUMP_IF_TRUE" | "POP_JUMP_IF_FALSE" | "POP_JUMP_IF_NONE" | "POP_JUMP_IF_NOT_NONE"
        | "POP_JUMP_FORWARD_IF_TRUE" | "POP_JUMP_FORWARD_IF_FALSE" | "POP_JUMP_FORWARD_IF_NONE"
        | "POP_JUMP_FORWARD_IF_NOT_NONE" | "JUMP_IF_TRUE_OR_POP" | "JUMP_IF_FALSE_OR_POP",
    BuildTuple: "BUILD_TUPLE",
    StoreFast: "STORE_FAST",
    StoreFastLoadFast: "STORE_FAST_LOAD_FAST",
    StoreFastPair: "STORE_FAST_STORE_FAST",
    ClearFast: "DELETE_FAST" | "LOAD_FAST_AND_CLEAR",
    MakeCell: "MAKE_CELL",
    StoreCell: "STORE_DEREF",
    DeleteCell: "DELETE_DEREF",
    StoreAttr: "STORE_ATTR",
    DeleteAttr: "DELETE_ATTR",
    StoreItem: "STORE_SUBSCR",
    DeleteItem: "DELETE_SUBSCR",
    StoreSlice: "STORE_SLICE",
    StoreGlobal: "STORE_GLOBAL",
    DeleteGlobal: "DELETE_GLOBAL",
    StoreName: "STORE_NAME",
    DeleteName: "DELETE_NAME",
    FillNamespace: "IMPORT_STAR" | "SETUP_ANNOTATIONS",
    Intrinsic: "CALL_INTRINSIC_1",
    LoadSpecial: "LOAD_SPECIAL",
    EnterContext: "BEFORE_WITH",
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Opcode {
    pub number: u8,
    pub op: Op,
    /// Two-byte units that follow the instruction.
    pub caches: u8,
    pub jump: Jump,
}

static TABLE: LazyLock<[Option<Opcode>; 256]> = LazyLock::new(|| {
    let mut table = [None; 256];
    for Row { number, name, caches, jump, .. } in layout().opcodes.lines().filter_map(Row::parse) {
        table[usize::from(number)] = Some(Opcode { number, op: role(name), caches, jump });
    }
    table
});

impl Opcode {
    pub fn numbered(number: u8) -> Option<Self> {
        TABLE[usize::from(number)]
    }

    /// The instruction with a role that every version has.
    pub fn of(op: Op) -> Self {
        *TABLE.iter().flatten().find(|opcode| opcode.op == op).expect("a role of all versions")
    }
}
