//! The one table of what differs between CPython versions: how each behaves, and where it keeps
//! what the recorder reads, in bytes on 64-bit platforms.
//!
//! No other code looks at a version's number. `tests/tools/layouts.c` derives each offset from an
//! interpreter's headers, under the same name.

use super::Unsupported;
use super::global::Adapted;

/// The minor versions of Python 3 that the table's columns stand for.
pub const VERSIONS: [u8; 5] = [11, 12, 13, 14, 15];

/// How an instance with a managed dict keeps its attributes while it has no dict.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum InlineValues {
    /// Behind a pointer of their own, before the dict's.
    OwnPointer,
    /// Behind the dict's pointer, whose low bit is then set.
    TaggedPointer,
    /// In the instance, after the object header.
    AfterHeader,
    /// In the instance, after `tp_basicsize` bytes.
    AfterBase,
}

/// How the JIT is turned on, in a build that has one.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Jit {
    Absent,
    /// By installing an optimiser object.
    Optimiser,
    /// By a flag in the interpreter's state.
    Flag,
}

macro_rules! table {
    (
        behaviour { $($(#[$doc:meta])* $access:vis $fact:ident: $type:ty = $values:expr,)* }
        varying { $($field:ident: $columns:expr,)* }
        fixed { $($constant:ident: $offset:expr,)* }
    ) => {
        /// One column of the table.
        pub struct Layout {
            /// The instruction set, as [`ttd_format::bytecode::Row`] reads it.
            pub opcodes: &'static str,
            $($(#[$doc])* $access $fact: $type,)*
            $(pub $field: usize,)*
        }

        $(pub const $constant: usize = $offset;)*

        impl Layout {
            /// `None` for a version that has no column.
            pub fn of(minor: u8) -> Option<Self> {
                use {InlineValues::*, Jit::*};
                /// A row that lacks a version does not compile.
                fn cell<T: Copy>(row: [T; VERSIONS.len()], column: usize) -> T {
                    row[column]
                }
                let column = VERSIONS.iter().position(|&known| known == minor)?;
                Some(Self {
                    opcodes: ttd_format::bytecode::table_text(minor.into())?,
                    $($fact: cell($values, column),)*
                    $($field: cell($columns, column),)*
                })
            }

            /// Every offset by name, for the test against the headers.
            pub fn offsets(&self) -> Vec<(&'static str, usize)> {
                vec![$((stringify!($field), self.$field),)* $((stringify!($constant), $constant),)*]
            }
        }
    };
}

/// An `int`'s size field is 1.
const SIZE_ONE: (u64, u64) = (!0, 1);
/// An `int`'s tag says that it has at most one digit and is not negative.
const COMPACT: (u64, u64) = (!0b1101, 0);

table! {
    behaviour {
        /// `sys.monitoring` exists. Line events come from it, and only at certain instructions.
        pub has_monitoring: bool = [false, true, true, true, true],
        /// It loses track of the line during an inlined call, so it reports the same line again
        /// if it looks at the instruction after one.
        pub repeats_line_after_call: bool = [false, true, false, false, false],
        /// How many instructions at its target an exhausted `FOR_ITER` jumps over.
        pub skipped_after_loop: usize = [0, 1, 2, 1, 1],
        /// The bit of `RESUME`'s argument that lets `close` end a generator without running it.
        pub(super) silent_close_flag: u32 = [0, 0, 4, 4, 8],
        /// `BINARY_SUBSCR_GETITEM` runs `__getitem__` without the frame evaluator.
        pub subscript_bypasses_evaluator: bool = [true, false, false, false, false],
        /// `CALL_ALLOC_AND_ENTER_INIT` runs `__init__` without the frame evaluator.
        pub init_bypasses_evaluator: bool = [false, false, true, false, false],
        /// A class's `__init__` is inlined exactly when there is no frame evaluator.
        pub(super) inlines_initialisers: bool = [false, false, false, true, true],
        /// A call's receiver is read from the stack again after the call.
        pub(super) rereads_receiver: bool = [true, true, true, false, true],
        /// A call with `*` or `**` is inlined as others are.
        pub inlines_unpacking_calls: bool = [false, true, true, true, true],
        /// It puts the tuple that it makes of another sequence in that one's slot.
        pub stacks_unpacked_tuple: bool = [false, false, false, true, true],
        /// Under a trace function, a C method is bound to its receiver for each call.
        pub binds_methods_for_tracers: bool = [true, false, false, false, false],
        /// Recursion in C is measured by the stack pointer.
        pub(super) measures_stack: bool = [false, false, false, true, true],
        /// A frame evaluator has nothing to undo after the interpreter's: no count of recursion in
        /// C, and no `pthread_exit` to stop.
        pub(super) allows_tail_call: bool = [false, false, false, true, true],
        /// The thread reaches its running frame through a `_PyCFrame`.
        pub(super) has_cframe: bool = [true, true, false, false, false],
        /// Frame slots carry tag bits, and a re-raise position is a tagged integer, not an object.
        pub(super) tags_references: bool = [false, false, false, true, true],
        pub has_immortal_objects: bool = [false, true, true, true, true],
        /// An allocation can start a collection, which otherwise waits for the interpreter loop.
        pub(super) collects_on_allocation: bool = [true, false, false, false, false],
        /// `_Py_Dealloc` limits how deeply deallocations nest, whatever the deallocator is.
        pub limits_any_deallocator: bool = [false, false, false, true, true],
        /// `|=` between dicts is specialised into a direct call, past the type's slot.
        pub specialises_dict_merge: bool = [false, false, false, false, true],
        /// No value of an instruction's counter keeps it from specialising for good.
        pub store_counters_expire: bool = [true, true, false, false, false],
        /// The opcode of a `STORE_SUBSCR` that is waiting to specialise, if that has its own.
        pub(super) adaptive_item_store: Option<u8> = [Some(168), None, None, None, None],
        /// `_asyncio` keeps each loop's running task in the dict `_current_tasks`.
        pub(super) keeps_tasks_in_dict: bool = [true, true, true, false, false],
        /// An `int`'s size field is its count of digits with its sign, and not a tag.
        pub(super) int_size_is_signed: bool = [true, false, false, false, false],
        /// The bits of an `int`'s size that say that it is its first digit, and their value then.
        pub(super) one_digit: (u64, u64) = [SIZE_ONE, COMPACT, COMPACT, COMPACT, COMPACT],
        pub(super) inline_values: InlineValues =
            [OwnPointer, TaggedPointer, AfterHeader, AfterBase, AfterBase],
        /// `PyDictValues` starts with its capacity, and has its order of insertion at its end.
        pub(super) values_have_capacity: bool = [false, false, true, true, true],
        pub(super) jit: Jit = [Absent, Absent, Optimiser, Flag, Flag],
    }
    // A field that a version does without is 0.
    varying {
        frame_function: [0, 16, 16, 16, 16],
        code_framesize: [68, 76, 76, 76, 76],
        function_version: [128, 0, 0, 0, 0],
        frame_code: [32, 0, 0, 0, 0],
        thread_frame: [56, 56, 72, 72, 72],
        cframe_frame: [8, 0, 0, 0, 0],
        thread_recursion: [32, 0, 0, 0, 0],
        thread_c_recursion: [0, 36, 52, 0, 0],
        frame_previous: [48, 8, 8, 8, 8],
        frame_globals: [8, 24, 24, 24, 24],
        frame_namespace: [24, 40, 40, 40, 40],
        frame_object: [40, 48, 48, 48, 48],
        frame_owner: [69, 70, 70, 74, 74],
        frame_slots: [72, 72, 72, 80, 80],
        thread_datastack_top: [304, 240, 240, 240, 264],
        thread_id: [240, 224, 224, 224, 248],
        thread_tracer: [72, 72, 88, 88, 112],
        thread_profiler: [64, 64, 80, 80, 104],
        thread_requests: [0, 0, 24, 24, 24],
        thread_debugger_call: [0, 0, 0, 304, 344],
        interpreter_collection_due: [0, 396, 0, 0, 0],
        runtime_signal_due: [352, 2008, 0, 0, 0],
        newest_to_main_thread: [40, 24, 24, 24, 24],
        code_stacksize: [68, 64, 64, 64, 64],
        code_firstlineno: [72, 68, 68, 68, 68],
        code_argcount: [56, 52, 52, 52, 52],
        code_monitoring: [0, 168, 176, 176, 176],
        code_extra: [176, 184, 192, 200, 200],
        code_code_adaptive: [184, 192, 200, 208, 208],
        class_name: [848, 856, 856, 856, 864],
        class_qualname: [864, 872, 872, 872, 880],
        class_keys: [872, 880, 880, 880, 888],
        generator_qualname: [40, 32, 32, 32, 32],
        generator_frame: [80, 72, 72, 72, 72],
        tuple_items: [24, 24, 24, 32, 32],
        str_ascii_data: [48, 40, 40, 40, 40],
        str_compact_data: [72, 56, 56, 56, 56],
        values_items: [0, 0, 8, 8, 8],
        runtime_interpreter_size: [0, 0, 0, 48, 48],
        constants_to_jit: [0, 0, 0, 40, 96],
    }
    // `CODE_*ONLYARGCOUNT` count from `code_argcount`; the code fields after
    // `CODE_LOCALSPLUSKINDS`, and it, from `CODE_LOCALSPLUSNAMES`.
    fixed {
        THREAD_INTERPRETER: 16,
        THREAD_PREVIOUS: 0,
        THREAD_NEXT: 8,
        FRAME_INSTRUCTION: 56,
        CODE_NLOCALS: 80,
        CODE_LOCALSPLUSNAMES: 96,
        FRAME_OBJECT_FRAME: 24,
        CODE_CONSTS: 24,
        CODE_NAMES: 32,
        CODE_EXCEPTIONTABLE: 40,
        CODE_FLAGS: 48,
        CODE_POSONLYARGCOUNT: 4,
        CODE_KWONLYARGCOUNT: 8,
        CODE_LOCALSPLUSKINDS: 8,
        CODE_FILENAME: 16,
        CODE_NAME: 24,
        CODE_QUALNAME: 32,
        CODE_LINETABLE: 40,
        TYPE_NAME: 24,
        TYPE_BASICSIZE: 32,
        TYPE_ITEMSIZE: 40,
        TYPE_DEALLOC: 48,
        TYPE_REPR: 88,
        TYPE_AS_NUMBER: 96,
        TYPE_AS_SEQUENCE: 104,
        TYPE_AS_MAPPING: 112,
        TYPE_HASH: 120,
        TYPE_CALL: 128,
        TYPE_SETATTRO: 152,
        TYPE_AS_BUFFER: 160,
        TYPE_FLAGS: 168,
        TYPE_TRAVERSE: 184,
        TYPE_CLEAR: 192,
        TYPE_ITERNEXT: 224,
        TYPE_METHODS: 232,
        TYPE_MEMBERS: 240,
        TYPE_BASE: 256,
        TYPE_DICT: 264,
        TYPE_DESCR_GET: 272,
        TYPE_DESCR_SET: 280,
        TYPE_DICTOFFSET: 288,
        TYPE_INIT: 296,
        TYPE_ALLOC: 304,
        TYPE_NEW: 312,
        TYPE_MRO: 344,
        TYPE_VERSION_TAG: 384,
        TYPE_FINALIZE: 392,
        SIZE: 16,
        FLOAT_VALUE: 16,
        STR_LENGTH: 16,
        STR_HASH: 24,
        STR_STATE: 32,
        BYTES_DATA: 32,
        BYTEARRAY_DATA: 40,
        BYTEARRAY_EXPORTS: 48,
        VIEW_FLAGS: 40,
        VIEW_OBJECT: 64,
        LIST_ITEMS: 24,
        CELL_CONTENT: 16,
        DICT_USED: 16,
        DICT_KEYS: 32,
        DICT_VALUES: 40,
        KEYS_LOG2_SIZE: 8,
        KEYS_LOG2_INDEX_BYTES: 9,
        KEYS_KIND: 10,
        KEYS_USABLE: 16,
        KEYS_ENTRY_COUNT: 24,
        KEYS_INDICES: 32,
        SET_FILL: 16,
        SET_USED: 24,
        SET_MASK: 32,
        SET_TABLE: 40,
        SET_FINGER: 56,
        FUNCTION_QUALNAME: 40,
        FUNCTION_CODE: 48,
        FUNCTION_DEFAULTS: 56,
        FUNCTION_KWDEFAULTS: 64,
        FUNCTION_CLOSURE: 72,
        METHOD_FUNCTION: 16,
        BUILTIN_DEFINITION: 16,
        BUILTIN_SELF: 24,
        DESCRIPTOR_CLASS: 16,
        DESCRIPTOR_NAME: 24,
        DESCRIPTOR_DEFINITION: 40,
        WRAPPER_IMPLEMENTATION: 48,
        EXCEPTION_ARGS: 24,
        EXCEPTION_CONTEXT: 48,
        EXCEPTION_CAUSE: 56,
        EXCEPTION_TRACEBACK: 40,
        TRACEBACK_FRAME: 24,
        TRACEBACK_LASTI: 32,
    }
}

static LAYOUT: Adapted<Layout> = Adapted::new();

#[inline(always)]
pub fn layout() -> &'static Layout {
    LAYOUT.get()
}

pub(super) fn choose(minor: u8) -> Result<(), Unsupported> {
    LAYOUT.set(Layout::of(minor).ok_or(Unsupported::Version(minor))?);
    Ok(())
}

/// For unit tests, which share one process and so one version.
#[cfg(test)]
pub fn assume_3_13() {
    static CHOSEN: std::sync::Once = std::sync::Once::new();
    CHOSEN.call_once(|| choose(13).unwrap());
}

#[cfg(test)]
mod tests {
    use super::{Layout, VERSIONS};

    #[test]
    fn only_versions_with_a_column_have_a_layout() {
        let with_layout: Vec<u8> =
            (0..=u8::MAX).filter(|&minor| Layout::of(minor).is_some()).collect();
        assert_eq!(with_layout, VERSIONS);
    }
}
