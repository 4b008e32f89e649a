//! The elements of numpy's arrays and of `array.array`, read in place with no buffer export.

use std::ops::Range;

use super::global::GilCell;
use super::layout::BYTEARRAY_EXPORTS;
use super::object::slice;
use super::{Class, Dict, Obj, known};

// `PyArrayObject` and the head of `PyArray_Descr`, which numpy 1 and 2 lay out alike.
const DATA: usize = 16;
const RANK: usize = 24;
const DIMENSIONS: usize = 32;
const STRIDES: usize = 40;
const BASE: usize = 48;
const DESCRIPTOR: usize = 56;
const FLAGS: usize = 64;
const OWNS_DATA: i32 = 4;
const DESCRIPTOR_KIND: usize = 24;
// `ob_item`, `ob_descr` and `ob_exports` of an `array.array`.
const ITEMS: usize = 24;
const ITEM_DESCRIPTION: usize = 40;
const EXPORTS: usize = 56;

pub enum Element {
    Bool(bool),
    Int(i64),
    Float(f64),
    Text(String),
    Object(Obj),
}

/// An element's type, in the terms of numpy's `dtype.str`.
#[derive(Clone)]
pub struct Dtype {
    kind: u8,
    size: usize,
    is_big_endian: bool,
    /// Such as `[ns]`.
    unit: String,
}

impl Dtype {
    fn of(descriptor: Obj) -> Option<Self> {
        let [kind, code, order]: [u8; 3] = descriptor.read(DESCRIPTOR_KIND);
        let (size, unit) = match (kind, code) {
            (b'b' | b'i' | b'u', b'?' | b'b' | b'B') => (1, String::new()),
            (b'i' | b'u' | b'f', b'i' | b'I' | b'f') => (4, String::new()),
            (b'i' | b'u' | b'f' | b'O', b'l' | b'L' | b'd' | b'O') => (8, String::new()),
            _ => {
                let text = descriptor.native_attribute(c"str")?.exact_string()?;
                let rest = text.get(2..)?;
                let (size, unit) = rest.split_at(rest.find('[').unwrap_or(rest.len()));
                (size.parse::<usize>().ok()? * if kind == b'U' { 4 } else { 1 }, unit.into())
            }
        };
        Some(Self { kind, size, is_big_endian: order == b'>', unit })
    }

    pub fn name(&self) -> String {
        let (bits, unit) = (8 * self.size, &self.unit);
        match self.kind {
            b'b' => "bool".into(),
            b'O' => "object".into(),
            b'i' => format!("int{bits}"),
            b'u' => format!("uint{bits}"),
            b'f' => format!("float{bits}"),
            b'c' => format!("complex{bits}"),
            b'M' => format!("datetime64{unit}"),
            b'm' => format!("timedelta64{unit}"),
            b'U' => format!("<U{}", self.size / 4),
            kind => format!("|{}{}", char::from(kind), self.size),
        }
    }

    fn is_readable(&self) -> bool {
        matches!(
            (self.kind, self.size),
            (b'b' | b'i' | b'u' | b'M' | b'm' | b'O', 1..=8)
                | (b'f', 2 | 4 | 8)
                | (b'c', 8 | 16)
                | (b'U' | b'S', _)
        )
    }

    fn word(&self, bytes: &[u8]) -> u64 {
        let push = |word: u64, &byte: &u8| word << 8 | u64::from(byte);
        match bytes.try_into() {
            _ if self.is_big_endian => bytes.iter().fold(0, push),
            Ok(whole) => u64::from_le_bytes(whole),
            Err(_) => bytes.iter().rev().fold(0, push),
        }
    }

    fn float(&self, bytes: &[u8]) -> f64 {
        let word = self.word(bytes);
        match bytes.len() {
            8 => f64::from_bits(word),
            4 => f32::from_bits(word as u32).into(),
            _ => {
                let fraction = (word & 0x3ff) as f64;
                let magnitude = match (word >> 10 & 0x1f) as i32 {
                    0 => fraction * 2f64.powi(-24),
                    31 if fraction == 0.0 => f64::INFINITY,
                    31 => f64::NAN,
                    exponent => (fraction + 1024.0) * 2f64.powi(exponent - 25),
                };
                if word >> 15 == 0 { magnitude } else { -magnitude }
            }
        }
    }

    /// As [`ttd_format::object::Kind::Other`] has it.
    fn element(&self, address: usize) -> Element {
        let bytes: &[u8] = slice(address, self.size);
        let text = |text: String| Element::Text(text.trim_end_matches('\0').into());
        match self.kind {
            b'b' => Element::Bool(self.word(bytes) != 0),
            b'u' => Element::Int(self.word(bytes) as i64),
            b'f' => Element::Float(self.float(bytes)),
            b'O' => Element::Object(
                Obj::at(self.word(bytes) as usize).non_null().unwrap_or(known().none),
            ),
            b'c' => {
                let (real, imaginary) = bytes.split_at(self.size / 2);
                text(format!("{:e} {:e}", self.float(real), self.float(imaginary)))
            }
            b'S' => text(bytes.iter().copied().map(char::from).collect()),
            b'U' => text(
                (bytes
                    .as_chunks::<4>()
                    .0
                    .iter()
                    .map(|unit| char::from_u32(self.word(unit) as u32)))
                .map(|character| character.unwrap_or(char::REPLACEMENT_CHARACTER))
                .collect(),
            ),
            _ => {
                let spare = 64 - 8 * self.size;
                Element::Int((self.word(bytes) as i64) << spare >> spare)
            }
        }
    }
}

/// Good until the program next runs.
#[derive(Clone)]
pub struct Array {
    /// Null if the elements cannot be read.
    data: usize,
    pub shape: Vec<usize>,
    strides: Vec<isize>,
    pub dtype: Dtype,
}

/// An `array.array`.
pub struct TypedArray {
    data: usize,
    dtype: Dtype,
}

impl TypedArray {
    pub fn of(object: Obj) -> Option<Self> {
        let class = object.class();
        (!class.is_python_class() && class.c_name() == "array.array").then_some(())?;
        Self::of_subclass(object)
    }

    fn of_subclass(object: Obj) -> Option<Self> {
        /// The kinds and sizes that the latest descriptions of items stood for.
        static KNOWN: GilCell<[(usize, u8, usize); 4]> = GilCell::new([(0, 0, 0); 4]);
        let (description, [a, b, c, d]) = (object.read(ITEM_DESCRIPTION), KNOWN.get());
        let found = [a, b, c, d].into_iter().find(|known| known.0 == description);
        let (_, kind, size) = found.or_else(|| {
            let kind = match &*object.native_attribute(c"typecode")?.exact_string()? {
                "b" | "h" | "i" | "l" | "q" => b'i',
                "B" | "H" | "I" | "L" | "Q" => b'u',
                "e" | "f" | "d" => b'f',
                "u" | "w" => b'U',
                _ => b'c',
            };
            let new = (description, kind, object.native_attribute(c"itemsize")?.int()? as usize);
            KNOWN.set([new, a, b, c]);
            Some(new)
        })?;
        let dtype = Dtype { kind, size, is_big_endian: false, unit: String::new() };
        Some(Self { data: object.read(ITEMS), dtype })
    }

    /// `position` must be within the array.
    pub fn get(&self, position: usize) -> Element {
        self.dtype.element(self.data + position * self.dtype.size)
    }

    /// Whether storing `value` succeeds, with no rounding or conversion.
    pub fn holds_exactly(&self, value: Obj) -> bool {
        let bits = 8 * self.dtype.size;
        let number = value.exact_int().map(i128::from);
        match (self.dtype.kind, number) {
            (b'f', _) => bits == 64 && value.is(known().float),
            (b'i', Some(number)) => (-1 << (bits - 1)..1 << (bits - 1)).contains(&number),
            (b'u', Some(number)) => (0..1 << bits).contains(&number),
            _ => false,
        }
    }
}

pub fn is_imported() -> bool {
    Dict::of_modules()
        .is_none_or(|all| ["numpy", "array"].iter().any(|name| !all.named(name).is_null()))
}

pub fn is_ndarray(class: Class) -> bool {
    class.native_name() == "numpy.ndarray"
}

/// The object whose memory a numpy array shows. For any other object, that is itself.
pub fn memory_owner(mut object: Obj) -> Obj {
    while is_ndarray(object.class())
        && let Some(base) = object.read::<Obj>(BASE).non_null()
    {
        object = base;
    }
    object
}

/// How many users of a `bytearray`'s or an `array.array`'s memory there are; 0 for other objects.
pub fn exports(object: Obj) -> usize {
    match object.class().native_name() {
        "bytearray" => object.read(BYTEARRAY_EXPORTS),
        "array.array" => object.read(EXPORTS),
        _ => 0,
    }
}

impl Array {
    pub fn of(object: Obj) -> Option<Self> {
        match object.class().native_name() {
            "numpy.ndarray" => {
                let array = Self::unchecked(object)?;
                let memory = owned_memory(object).unwrap_or_default();
                let span = array.span();
                let is_safe = memory.start <= span.start && span.end <= memory.end;
                Some(if is_safe && array.dtype.is_readable() {
                    array
                } else {
                    Self { data: 0, ..array }
                })
            }
            "array.array" => {
                let TypedArray { data, dtype } = TypedArray::of_subclass(object)?;
                let strides = vec![dtype.size as isize];
                Some(Self { data, shape: vec![object.size()], strides, dtype })
            }
            _ => None,
        }
    }

    fn unchecked(array: Obj) -> Option<Self> {
        let rank = array.read::<i32>(RANK) as usize;
        Some(Self {
            data: array.read(DATA),
            shape: slice(array.read(DIMENSIONS), rank).to_vec(),
            strides: slice(array.read(STRIDES), rank).to_vec(),
            dtype: Dtype::of(array.read::<Obj>(DESCRIPTOR).non_null()?)?,
        })
    }

    /// The addresses that the elements lie within.
    fn span(&self) -> Range<usize> {
        let mut span = self.data..self.data + self.dtype.size;
        for (&length, &stride) in self.shape.iter().zip(&self.strides) {
            let reach = stride.saturating_mul(length.saturating_sub(1) as isize);
            let side = if reach < 0 { &mut span.start } else { &mut span.end };
            *side = side.saturating_add_signed(reach);
        }
        span
    }

    pub fn length(&self) -> usize {
        self.shape.iter().product()
    }

    pub fn readable_length(&self) -> usize {
        if self.data == 0 { 0 } else { self.length() }
    }

    /// What reading one element costs, in words.
    pub fn element_cost(&self) -> usize {
        self.dtype.size.div_ceil(8)
    }

    /// One row of a matrix; a vector is its own only row.
    pub fn row(mut self, index: usize) -> Option<Self> {
        if self.shape.len() == 2 && index < self.shape.remove(0) && self.data != 0 {
            self.data = self.data.wrapping_add_signed(self.strides.remove(0) * index as isize);
        }
        (self.strides.len() == 1).then_some(self)
    }

    /// The element at a position in row-major order.
    pub fn get(&self, mut position: usize) -> Option<Element> {
        if position >= self.readable_length() {
            return None;
        }
        let mut address = self.data;
        for (&length, &stride) in self.shape.iter().zip(&self.strides).skip(1).rev() {
            address = address.wrapping_add_signed((position % length) as isize * stride);
            position /= length;
        }
        let outermost = self.strides.first().map_or(0, |&stride| position as isize * stride);
        Some(self.dtype.element(address.wrapping_add_signed(outermost)))
    }
}

/// The memory behind an array, if it is sure to be there. numpy holds no export of a buffer that
/// it was given, so a mapped file or shared memory can be closed under the array.
fn owned_memory(mut object: Obj) -> Option<Range<usize>> {
    while is_ndarray(object.class()) {
        if object.read::<i32>(FLAGS) & OWNS_DATA != 0 {
            return Array::unchecked(object)
                .filter(|owner| owner.length() > 0)
                .map(|owner| owner.span());
        }
        object = object.read::<Obj>(BASE).non_null()?;
    }
    let bytes = object.is(known().bytes).then(|| object.bytes().as_ptr_range())?;
    Some(bytes.start as usize..bytes.end as usize)
}
