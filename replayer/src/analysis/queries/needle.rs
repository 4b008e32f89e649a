//! What `find` was asked for, and which values are that.

use num_bigint::BigInt;
use num_traits::{FromPrimitive, ToPrimitive};
use ttd_format::label;

/// Classes known by their `repr` whose values are numbers, by how their names start.
const NUMBER_CLASSES: [&str; 8] =
    ["int", "uint", "long", "ulong", "float", "complex", "clongdouble", "Decimal"];

pub(super) struct Needle {
    pub text: String,
    /// Whether the text reads as a number, even if quotes make it none.
    pub is_numeral: bool,
    pub big_integer: Option<BigInt>,
    pub integer: Option<i64>,
    pub float: Option<f64>,
    /// `True`, `False`, or `None` for Python's `None`.
    pub constant: Option<Option<bool>>,
}

impl Needle {
    /// Quotes make a number or a constant a text.
    pub fn new(typed: &str) -> Self {
        let unquote = |quote| typed.strip_circumfix(quote, quote);
        let text = ['"', '\''].into_iter().find_map(unquote).unwrap_or(typed);
        let float = typed.parse::<f64>().ok();
        let whole = float.filter(|it| it.fract() == 0.0).and_then(BigInt::from_f64);
        let big_integer = float.and_then(|_| typed.parse().ok()).or(whole);
        let constants = [("None", None), ("True", Some(true)), ("False", Some(false))];
        Self {
            text: text.into(),
            is_numeral: text.parse::<f64>().is_ok(),
            integer: big_integer.as_ref().and_then(BigInt::to_i64),
            big_integer,
            float,
            constant: constants.into_iter().find(|it| it.0 == typed).map(|it| it.1),
        }
    }

    /// Whether only a value that has a text can be it.
    pub fn is_only_text(&self) -> bool {
        self.float.is_none() && self.constant.is_none()
    }

    /// Unlike `==`, it takes a NaN for a NaN.
    #[inline]
    pub fn is_float(&self, number: f64) -> bool {
        self.float.is_some_and(|own| own == number || own.is_nan() && number.is_nan())
    }

    /// Whether it may be what an array of single precision holds as this double.
    #[inline]
    pub fn is_single(&self, number: f64) -> bool {
        self.float.is_some_and(|own| f64::from(own as f32) == number)
    }

    pub fn is_in(&self, bytes: &[u8]) -> bool {
        self.starts_in(bytes).next().is_some()
    }

    /// Whether it starts before `seam` and ends after it.
    pub fn spans(&self, bytes: &[u8], seam: usize) -> bool {
        self.starts_in(bytes).any(|start| start < seam && seam < start + self.text.len())
    }

    /// Whether a piece of a text starts with an end of it.
    pub fn may_end_in(&self, piece: &[u8]) -> bool {
        (1..self.text.len()).any(|start| piece.starts_with(&self.text.as_bytes()[start..]))
    }

    fn starts_in(&self, bytes: &[u8]) -> impl Iterator<Item = usize> {
        // A label is not the program's text, so it is found only when it is sought whole.
        let needle = self.text.as_bytes();
        memchr::memmem::find_iter(bytes, needle).filter(move |&start| {
            let end = start + needle.len();
            let mut labels = label::find_all(bytes).take_while(|label| label.start < end);
            labels.all(|label| label.end <= start || start <= label.start && label.end <= end)
        })
    }

    /// For a value that is known by its class and its `repr`, as in `np.float32(0.5)`.
    pub fn is_described_by(&self, class: &[u8], repr: &[u8]) -> bool {
        let (class, repr) = (String::from_utf8_lossy(class), String::from_utf8_lossy(repr));
        let argument = repr.split_once('(').map_or(&*repr, |(_, rest)| rest.trim_suffix(')'));
        if NUMBER_CLASSES.iter().any(|start| class.starts_with(start)) {
            let numeral = argument.trim_matches('\'').trim_suffix("+0j");
            return match (numeral.parse::<BigInt>(), numeral.parse()) {
                (Ok(integer), _) => self.big_integer == Some(integer),
                (_, Ok(number)) => self.is_float(number),
                _ => false,
            };
        }
        match &*class {
            "bool" | "bool_" => self.constant == Some(Some(repr.contains("True"))),
            "str_" | "bytes_" => self.is_in(argument.trim_prefix('b').as_bytes()),
            // The digits of a date or a range are not a number that it equals.
            _ => !self.is_numeral && self.is_in(repr.as_bytes()),
        }
    }
}
