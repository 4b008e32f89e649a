//! Numbers and text, read straight from their objects.

use pyo3::ffi;

use super::class::{BYTES_SUBCLASS, INT_SUBCLASS, STR_SUBCLASS};
use super::layout::*;
use super::object::slice;
use super::{Obj, Owned, known, quietly};

const DIGIT_BITS: u32 = 30;
const DIGITS: usize = SIZE + 8;

/// The characters of a `str` as it stores them, or the bytes of anything else.
#[derive(Clone, Copy)]
pub struct Chars<'a> {
    pub data: &'a [u8],
    /// Bytes in a character: 1, 2 or 4.
    pub width: usize,
    /// The data is the trace's encoding already.
    pub verbatim: bool,
}

impl<'a> Chars<'a> {
    #[inline(always)]
    pub fn verbatim(data: &'a [u8]) -> Self {
        Self { data, width: 1, verbatim: true }
    }

    #[inline(always)]
    pub fn length(&self) -> usize {
        self.data.len() >> (self.width / 2)
    }

    pub fn part(&self, range: std::ops::Range<usize>) -> Self {
        Self { data: &self.data[range.start * self.width..range.end * self.width], ..*self }
    }

    /// UTF-8, with each surrogate in three bytes.
    pub fn encoded(&self) -> std::borrow::Cow<'a, [u8]> {
        if self.verbatim {
            return self.data.into();
        }
        let mut bytes = Vec::with_capacity(self.data.len() + 8);
        for unit in self.data.chunks_exact(self.width) {
            let point = unit.iter().rev().fold(0, |point, &byte| point << 8 | u32::from(byte));
            match char::from_u32(point) {
                Some(character) => bytes.extend(character.encode_utf8(&mut [0; 4]).bytes()),
                None => bytes.extend([
                    0xed,
                    0x80 | (point >> 6) as u8 & 0x3f,
                    0x80 | point as u8 & 0x3f,
                ]),
            }
        }
        bytes.into()
    }
}

impl Obj {
    /// An `int`'s sign and count of digits.
    #[inline(always)]
    fn int_shape(self) -> (i64, usize) {
        debug_assert!(self.is_any(INT_SUBCLASS));
        let tag: i64 = self.read(SIZE);
        if layout().int_size_is_signed {
            (tag.signum(), tag.unsigned_abs() as usize)
        } else {
            (1 - (tag & 3), tag as usize >> 3)
        }
    }

    /// An `int`'s value, if it fits.
    #[inline(always)]
    pub fn int(self) -> Option<i64> {
        debug_assert!(self.is_any(INT_SUBCLASS));
        let (bits, usual) = layout().one_digit;
        if self.read::<u64>(SIZE) & bits == usual {
            return Some(self.read::<u32>(DIGITS).into());
        }
        std::hint::cold_path();
        let (sign, count) = self.int_shape();
        let digit = |index: usize| i64::from(self.read::<u32>(DIGITS + 4 * index));
        let magnitude = match count {
            0 | 1 => digit(0),
            2 => digit(0) | digit(1) << DIGIT_BITS,
            3 if digit(2) < 8 => digit(0) | digit(1) << DIGIT_BITS | digit(2) << (2 * DIGIT_BITS),
            _ => return None,
        };
        Some(sign * magnitude)
    }

    /// The same for what may be of any type.
    pub fn exact_int(self) -> Option<i64> {
        self.is(known().int).then(|| self.int()).flatten()
    }

    /// An `int`'s sign and the bytes of its digits.
    pub fn int_digits(&self) -> (i64, &[u8]) {
        let (sign, count) = self.int_shape();
        (sign, slice(self.address() + DIGITS, 4 * count))
    }

    pub fn int_hex(self) -> Option<Owned> {
        // SAFETY: the rule; an `int`, or a subclass of it, converts without `__index__`.
        quietly(|| Owned::new(unsafe { ffi::PyNumber_ToBase(self.0, 16) }))
    }

    #[inline(always)]
    pub fn float(self) -> f64 {
        debug_assert!(self.class().inherits(known().float));
        self.read(FLOAT_VALUE)
    }

    #[inline(always)]
    pub fn str_length(self) -> usize {
        self.read(STR_LENGTH)
    }

    #[inline(always)]
    pub fn chars(&self) -> Chars<'_> {
        debug_assert!(self.is_any(STR_SUBCLASS));
        let state: u8 = self.read(STR_STATE);
        let (width, compact, ascii) =
            (usize::from(state >> 2 & 7), state & 32 != 0, state & 64 != 0);
        let data = match (compact, ascii) {
            (true, true) => self.address() + layout().str_ascii_data,
            (true, false) => self.address() + layout().str_compact_data,
            (false, _) => self.read(layout().str_compact_data),
        };
        Chars { data: slice(data, self.str_length() * width), width: width.max(1), verbatim: ascii }
    }

    /// A `str` for ttd's own use, such as a name.
    pub fn string(self) -> String {
        String::from_utf8_lossy_owned(self.chars().encoded().into_owned())
    }

    /// The same for what may be null or of any type.
    pub fn exact_string(self) -> Option<String> {
        self.non_null().filter(|text| text.is(known().str)).map(Self::string)
    }

    /// A `str` as the file system knows it.
    pub fn path(self) -> Option<std::path::PathBuf> {
        use std::os::unix::ffi::OsStrExt;
        // SAFETY: the rule; the file system's codec is built in.
        let bytes = quietly(|| Owned::new(unsafe { ffi::PyUnicode_EncodeFSDefault(self.0) }))?;
        Some(std::ffi::OsStr::from_bytes(bytes.bytes()).into())
    }

    /// The hash that a `str` or `bytes` has stored, or -1.
    #[inline(always)]
    pub fn cached_hash(self) -> isize {
        self.read(STR_HASH)
    }

    #[inline(always)]
    pub fn bytes(&self) -> &[u8] {
        debug_assert!(self.is_any(BYTES_SUBCLASS));
        slice(self.address() + BYTES_DATA, self.size())
    }

    pub fn bytearray(&self) -> &[u8] {
        debug_assert!(self.class().inherits(known().bytearray));
        slice(self.read(BYTEARRAY_DATA), self.size())
    }
}
