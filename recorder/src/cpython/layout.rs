//! Where each CPython version keeps what the recorder reads, in bytes on 64-bit platforms.
//!
//! `tests/tools/layouts.c` derives each figure from an interpreter's headers, under the same name.

use super::Unsupported;
use super::global::Adapted;

const OLDEST: u8 = 11;
const VERSIONS: usize = 5;

macro_rules! offsets {
    (varying { $($field:ident: $columns:expr,)* } fixed { $($constant:ident: $offset:expr,)* }) => {
        pub struct Layout {
            pub minor: u8,
            /// The bits of an `int`'s size that say that it is its first digit, and their value then.
            pub(super) one_digit: (u64, u64),
            $(pub(super) $field: usize,)*
        }

        $(pub(super) const $constant: usize = $offset;)*

        pub(super) fn choose(minor: u8) -> Result<(), Unsupported> {
            let column = usize::from(minor.wrapping_sub(OLDEST));
            if column >= VERSIONS {
                return Err(Unsupported::Version(minor));
            }
            let one_digit = if minor == 11 { (!0, 1) } else { (!0b1101, 0) };
            LAYOUT.set(Layout { minor, one_digit, $($field: $columns[column],)* });
            Ok(())
        }

        /// Every figure by name, for the test against the headers.
        pub fn figures() -> Vec<(&'static str, usize)> {
            vec![$((stringify!($field), layout().$field),)* $((stringify!($constant), $constant),)*]
        }
    };
}

offsets! {
    // One column for each of 3.11 to 3.15. A field that a version does without is 0.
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
    }
    // `CODE_*ONLYARGCOUNT` count from `code_argcount`; the code fields after
    // `CODE_LOCALSPLUSKINDS`, and it, from `CODE_LOCALSPLUSNAMES`.
    fixed {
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
        TYPE_HASH: 120,
        TYPE_CALL: 128,
        TYPE_SETATTRO: 152,
        TYPE_FLAGS: 168,
        TYPE_TRAVERSE: 184,
        TYPE_CLEAR: 192,
        TYPE_ITERNEXT: 224,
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

/// Differences of behaviour, named for what they mean.
impl Layout {
    /// Frame slots carry tag bits, and a re-raise position is a tagged integer, not an object.
    #[inline(always)]
    pub(super) fn tags_references(&self) -> bool {
        self.minor >= 14
    }

    /// Line events come from `sys.monitoring`, which reports only certain instructions.
    pub fn monitors_lines(&self) -> bool {
        self.minor >= 12
    }

    /// How many instructions at its target an exhausted `FOR_ITER` jumps over.
    pub fn skipped_after_loop(&self) -> usize {
        match self.minor {
            11 => 0,
            13 => 2,
            _ => 1,
        }
    }
}
