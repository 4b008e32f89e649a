//! The elements of arrays and pandas tables, which are logged as [`Kind::Other`] describes.

use std::sync::Arc;

use jiff::civil::DateTime;
use jiff::{SignedDuration, Span};
use ttd_format::object::Kind;

use super::ObjectView;
use crate::store::{Description, Object, Value};
use crate::text::repr;

/// numpy's "not a time".
const NOT_A_TIME: i64 = i64::MIN;

/// A member that is text, such as `dtype`.
pub fn text(view: &ObjectView, member: &str) -> Option<String> {
    view.attr(member)?.as_name().map(Into::into)
}

/// The name of the type of an array's elements, or of a table's labels.
pub fn dtype(view: &ObjectView) -> Option<String> {
    let dtype = logged(view, "dtype")?;
    // Unlike numpy's arrays, an `array.array` gives each of its floats as a double.
    let widens = dtype.starts_with("float") && logged(view, "typecode").is_some();
    Some(if widens { "float64".into() } else { dtype })
}

/// The lengths of a numpy array or a table.
pub fn shape(view: &ObjectView) -> Option<Vec<usize>> {
    let text = logged(view, "shape")?;
    Some(text.split(['(', ',', ' ', ')']).filter_map(|length| length.parse().ok()).collect())
}

/// A member that the recorder works out and logs as text. No attribute of the program's is one.
fn logged(view: &ObjectView, member: &str) -> Option<String> {
    let mut members = (view.kind() == Kind::Other).then(|| view.members())?;
    members.find(|(name, _)| name == member)?.1.as_name().map(Into::into)
}

/// What a logged element stands for.
pub fn decode(logged: &Value, dtype: &str) -> Value {
    let (class, unit) = dtype.split_once('[').unwrap_or((dtype, ""));
    let unit = unit.trim_end_matches(']');
    let described =
        |repr: String| Value::Described(Arc::new(Description { class: class.into(), repr }));
    match (logged, class) {
        (&Value::Int(number @ ..0), "uint64") => Value::BigInt(Arc::new((number as u64).into())),
        (&Value::Float(number), "float32") => Value::Float(shortest_single(number)),
        (Value::Int(NOT_A_TIME), "datetime64" | "timedelta64") => described("'NaT'".into()),
        (&Value::Int(count), "datetime64" | "timedelta64") => described(
            (class == "datetime64")
                .then(|| instant(count, unit))
                .flatten()
                .unwrap_or_else(|| format!("np.{class}({count},'{unit}')")),
        ),
        (Value::Str(_), "complex64" | "complex128") => {
            let parts = logged.as_name().unwrap_or_default();
            let (real, imaginary) = parts.split_once(' ').unwrap_or_default();
            let [real, imaginary] = [real, imaginary].map(|part| {
                let number = part.parse().unwrap_or(f64::NAN);
                let number = if class == "complex64" { shortest_single(number) } else { number };
                repr::float(number).trim_end_matches(".0").to_owned()
            });
            let sign = if imaginary.starts_with('-') { "" } else { "+" };
            described(format!("({real}{sign}{imaginary}j)"))
        }
        (Value::Str(text), _) if class.starts_with("|S") => {
            Value::Bytes(crate::text::code_points(text).map(|point| point as u8).collect())
        }
        _ => logged.clone(),
    }
}

/// The double that prints as a single-precision number does.
fn shortest_single(number: f64) -> f64 {
    (number as f32).to_string().parse().unwrap_or(number)
}

fn instant(count: i64, unit: &str) -> Option<String> {
    const EPOCH: DateTime = DateTime::constant(1970, 1, 1, 0, 0, 0, 0);
    let (unit, zone) = unit.strip_suffix(", UTC").map_or((unit, ""), |unit| (unit, "Z"));
    let since = match unit {
        "D" => {
            return Some(format!(
                "'{}'",
                EPOCH.date().checked_add(Span::new().try_days(count).ok()?).ok()?
            ));
        }
        "h" => SignedDuration::from_secs(count.checked_mul(3600)?),
        "m" => SignedDuration::from_secs(count.checked_mul(60)?),
        "s" => SignedDuration::from_secs(count),
        "ms" => SignedDuration::from_millis(count),
        "us" => SignedDuration::from_micros(count),
        "ns" => SignedDuration::from_nanos(count),
        _ => return None,
    };
    Some(format!("'{}{zone}'", EPOCH.checked_add(since).ok()?))
}

/// A pandas table, whose column 0 is its index.
pub struct Table<'a> {
    grid: &'a Object,
    pub width: usize,
}

impl<'a> Table<'a> {
    const HEADINGS: usize = 2;

    pub fn of(view: &'a ObjectView) -> Option<Self> {
        let (grid, width) = (&*view.object, view.object.item(0).as_count()? as usize);
        let fits = (1..=grid.items.len() / Self::HEADINGS).contains(&width);
        (view.kind() == Kind::Other && fits).then_some(Self { grid, width })
    }

    pub fn rows(&self) -> usize {
        self.grid.items.len() / self.width - Self::HEADINGS
    }

    pub fn label(&self, column: usize) -> &'a Value {
        self.grid.item(column)
    }

    pub fn dtype(&self, column: usize) -> String {
        self.grid.item(self.width + column).as_name().unwrap_or_default().into()
    }

    pub fn cell(&self, row: usize, column: usize) -> &'a Value {
        self.grid.item((Self::HEADINGS + row) * self.width + column)
    }
}
