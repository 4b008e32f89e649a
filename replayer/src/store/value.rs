//! Values that stand on their own, whichever chunk they came from.

use std::borrow::Cow;
use std::sync::Arc;

use num_bigint::BigInt;
use ttd_format::{ObjectId, label};

/// What a variable, an item or an attribute holds. A state's `view` looks inside it.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Value {
    /// An unbound variable, an unset attribute or a hole in a table.
    #[default]
    Unbound,
    None,
    Bool(bool),
    Int(i64),
    Float(f64),
    BigInt(Arc<BigInt>),
    /// UTF-8 in which each surrogate takes three bytes; see [`crate::text::code_points`].
    Str(Arc<[u8]>),
    Bytes(Arc<[u8]>),
    /// The first `length` characters or bytes of a buffer, which a view joins up.
    Long {
        buffer: ObjectId,
        length: u64,
    },
    /// An immutable value such as a `Decimal`.
    Described(Arc<Description>),
    /// An object of which only the type's name is known.
    Foreign(Arc<str>),
    Object(ObjectId),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Description {
    pub class: String,
    /// Python's own `repr`.
    pub repr: String,
}

impl From<BigInt> for Value {
    fn from(number: BigInt) -> Self {
        i64::try_from(&number).map_or_else(|_| Self::BigInt(Arc::new(number)), Self::Int)
    }
}

impl Value {
    pub fn is_bound(&self) -> bool {
        !matches!(self, Self::Unbound)
    }

    /// Whether its own text has a label in place of a secret. A long text's view tells that.
    pub fn is_redacted(&self) -> bool {
        match self {
            Self::Str(text) | Self::Bytes(text) => label::is_in(text),
            Self::Described(description) => label::is_in(description.repr.as_bytes()),
            _ => false,
        }
    }

    pub fn as_object(&self) -> Option<ObjectId> {
        if let Self::Object(object) = *self { Some(object) } else { None }
    }

    /// A short `str` as Rust text, for use as a name. Surrogates are replaced.
    pub fn as_name(&self) -> Option<Cow<'_, str>> {
        if let Self::Str(text) = self { Some(String::from_utf8_lossy(text)) } else { None }
    }

    pub fn as_count(&self) -> Option<u64> {
        if let Self::Int(number) = *self { number.try_into().ok() } else { None }
    }
}

/// Reads what Python's `hex` writes.
pub(crate) fn parse_hex(text: &[u8]) -> Option<BigInt> {
    match text {
        [b'-', b'0', b'x', digits @ ..] => BigInt::parse_bytes(digits, 16).map(|number| -number),
        [b'0', b'x', digits @ ..] => BigInt::parse_bytes(digits, 16),
        _ => None,
    }
}
