//! How an object is laid out in a trace.
//!
//! Every object is two flat arrays of values, *fields* and *items*, so that one set of changes
//! serves all kinds. An element past the end of an array is unbound.

/// Indexes into an object's fields.
pub mod field {
    /// The object's type, a [`super::Kind::Class`].
    pub const CLASS: usize = 0;
    /// The dict that holds further attributes: an instance's, a class's or a module's.
    pub const DICT: usize = 1;
    /// What the [`super::Kind`] says. For a container it is the true length, if items were cut.
    pub const VALUE: usize = 2;
    /// From here on, the attributes that the class names from [`super::class::NAMES`] on.
    pub const ATTRIBUTES: usize = 3;
}

/// Indexes into a class's items.
pub mod class {
    pub const NAME: usize = 0;
    pub const QUALNAME: usize = 1;
    pub const MODULE: usize = 2;
    /// `__mro__`, a tuple.
    pub const MRO: usize = 3;
    /// How many of the names are members of a built-in base (an exception's `args`, a method's
    /// `__self__`) rather than `__slots__` or instance attributes. They come first.
    pub const MEMBERS: usize = 4;
    /// From here on, the names of an instance's attribute fields. They are only ever added to.
    pub const NAMES: usize = 5;

    /// The *field* that has the [`crate::roles`] of a class whose dict is not recorded.
    pub const ROLES_FIELD: usize = super::field::ATTRIBUTES;
    /// From this field on, such a class has the name and then the value of each of its constants.
    pub const CONSTANT_FIELDS: usize = ROLES_FIELD + 1;
}

/// Bytes in each item of a [`Kind::ByteArray`] but the last.
pub const BYTEARRAY_BLOCK: usize = 64;

/// The built-in layout that an object has. A subclass has the kind of its base.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Kind {
    /// All of its state is in its attributes.
    Instance,
    List,
    Tuple,
    Deque,
    /// Items are the hash table's slots in iteration order, with holes.
    Set,
    FrozenSet,
    /// Items are key, value, key, value… in iteration order. A pair with no value is a hole.
    Dict,
    /// Items are blocks of bytes.
    ByteArray,
    /// A subclass of `int`, `str` or the like; the value field is the plain value.
    Scalar,
    /// The value field is the content.
    Cell,
    /// Items are as in [`class`]. Once it has an instance, the value field says whose `__repr__`
    /// it has: a class, as in `enum.Flag`; or `dataclass`, `namedtuple` or `struct:NAME` and then
    /// the fields shown, with spaces between.
    Class,
    /// The value field is the name.
    Module,
    Exception,
    /// A type implemented in C. The value field is its `repr`, where that is safe to take.
    ///
    /// An array has its elements as items in row-major order, and the value field of a container.
    /// Its `dtype` member says how to read them: times are counts, a `uint64` wraps, and bytes
    /// (as Latin-1) and the two parts of a complex number are text. A pandas table is a grid of
    /// such elements with the index as its first column: a row of labels (the first cell is the
    /// grid's width), a row of dtypes, then the first rows. Its `dtype` is that of the labels.
    Other,
    /// Not a Python object: items are the pieces of a long `str`, and are only ever added to.
    StrBuffer,
    /// The same for `bytes`.
    BytesBuffer,
}

impl Kind {
    /// Whether its items are the pieces of one text.
    pub fn is_pieced(self) -> bool {
        matches!(self, Self::ByteArray | Self::StrBuffer | Self::BytesBuffer)
    }

    /// In the order of their numbers.
    pub const ALL: [Self; 16] = [
        Self::Instance,
        Self::List,
        Self::Tuple,
        Self::Deque,
        Self::Set,
        Self::FrozenSet,
        Self::Dict,
        Self::ByteArray,
        Self::Scalar,
        Self::Cell,
        Self::Class,
        Self::Module,
        Self::Exception,
        Self::Other,
        Self::StrBuffer,
        Self::BytesBuffer,
    ];
}
