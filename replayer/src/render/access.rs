//! How a program that is shown a value can get at the whole of it.

use serde::{Deserialize, Serialize};
use ttd_format::Step;

use crate::state::{ChildGroup, State};
use crate::store::Value;
use crate::text::repr;

/// How to get at the whole of a value that is shown. Only the answers to requests tell it.
#[derive(Clone, Debug, Default, Serialize)]
pub(crate) struct Access {
    /// The value, and the step at which it was shown.
    #[serde(skip)]
    pub recorded: Option<(Step, Value)>,
    /// The value is uncertain in itself, perhaps only in part, and the way to it is not.
    #[serde(skip)]
    pub has_only_own_doubt: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub handle: Option<Handle>,
    /// A scalar needs no handle.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub data: Option<Datum>,
    /// A scalar's `repr`, if the text may be cut.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub whole: Option<String>,
}

impl Access {
    pub(crate) fn to(state: &State, value: &Value) -> Self {
        let step = state.present.as_deref().unwrap_or(state).step();
        Self { recorded: Some((step, value.clone())), ..Self::default() }
    }
}

/// Finds a value again. It holds all that this takes, so the session keeps nothing.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Handle {
    pub step: u64,
    pub root: Root,
    /// The way from the root to a value that the trace does not hold as such.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub path: Vec<(ChildGroup, usize)>,
    /// The root was reached through something uncertain.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub uncertain: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Root {
    Object(u64),
    Text { buffer: u64, length: u64 },
    Expression { up: usize, text: String },
}

/// What JSON cannot hold exactly is an object with one field, whose name says how to read it.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Datum {
    /// In hexadecimal.
    Int(String),
    Float(String),
    Complex(String),
    /// A text with surrogates: its UTF-8, with a character for each byte.
    Str(String),
    /// With a character for each byte.
    Bytes(String),
    /// An index into the table.
    Container(usize),
    #[serde(untagged)]
    Json(serde_json::Value),
}

fn latin1(bytes: impl IntoIterator<Item = u8>) -> String {
    bytes.into_iter().map(char::from).collect()
}

impl Datum {
    pub fn scalar(value: &Value) -> Option<Self> {
        Some(match *value {
            Value::None => Self::Json(().into()),
            Value::Bool(truth) => Self::Json(truth.into()),
            Value::Int(number) => Self::Json(number.into()),
            Value::BigInt(ref number) => Self::Int(number.to_str_radix(16)),
            Value::Float(number) if number.is_finite() => Self::Json(number.into()),
            Value::Float(number) => Self::Float(repr::float(number)),
            Value::Str(ref text) => match std::str::from_utf8(text) {
                Ok(text) => Self::Json(text.into()),
                Err(_) => Self::Str(latin1(text.iter().copied())),
            },
            Value::Bytes(ref bytes) => Self::Bytes(latin1(bytes.iter().copied())),
            Value::Described(ref it) if it.class == "complex" => Self::Complex(it.repr.clone()),
            _ => return None,
        })
    }
}
