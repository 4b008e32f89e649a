//! The first rows of a pandas `Series` or `DataFrame`, read from its blocks without running pandas.
//!
//! What is not laid out as expected, as in the middle of an operation, reads as not recorded.

use super::see::{Seen, Tag};

use super::{Heap, Reach};
use crate::cpython::array::{Array, Element};
use crate::cpython::{Class, Obj, known};

const ROWS: usize = 100;
/// The rows of the grid that hold the columns' labels and their types.
const HEADINGS: usize = 2;
/// What finding a column costs, in elements compared.
const COLUMN_COST: usize = 64;

pub fn is_table(class: Class) -> bool {
    class.resolution_order().iter().any(|base| {
        base.c_name() == "NDFrame"
            && base.dict().and_then(|dict| dict.named_string("__module__")).as_deref()
                == Some("pandas.core.generic")
    })
}

/// A column, or the labels of an axis.
enum Column {
    Range {
        start: i64,
        step: i64,
        length: usize,
    },
    Plain(Array),
    /// Times with a zone, which are stored in UTC.
    Zoned(Array),
    Masked {
        data: Array,
        mask: Array,
    },
    Categorical {
        codes: Array,
        categories: Box<Column>,
    },
    Unreadable(usize),
}

fn stored(object: Obj, name: &str) -> Option<Obj> {
    object.stored_attribute(name).non_null()
}

/// An attribute that the instance or, in some of pandas' classes, a Cython base holds.
fn held(object: Obj, name: &std::ffi::CStr) -> Option<Obj> {
    stored(object, name.to_str().ok()?)
        .or_else(|| object.native_attribute(name).map(|value| *value))
}

impl Column {
    fn of_index(index: Obj) -> Option<Self> {
        match index.class().short_name() {
            "RangeIndex" => {
                let range = stored(index, "_range").filter(|it| it.class().c_name() == "range")?;
                let [start, stop, step] =
                    [c"start", c"stop", c"step"].map(|name| range.native_attribute(name)?.int());
                let (start, step) = (start?, step?);
                let span = (i128::from(stop?) - i128::from(start)) * i128::from(step.signum());
                let length = (span.max(0) as u128).div_ceil(step.unsigned_abs().into()) as usize;
                Some(Self::Range { start, step, length })
            }
            "MultiIndex" => {
                let codes =
                    stored(index, "_codes").filter(|it| it.class().inherits(known().list))?;
                Some(Self::Unreadable(Array::of(*codes.list().first()?)?.length()))
            }
            _ => Self::of_values(stored(index, "_data")?, 0),
        }
    }

    fn of_values(values: Obj, row: usize) -> Option<Self> {
        let vector = |array| Array::of(array)?.row(row);
        let backing = || vector(held(values, c"_ndarray")?);
        Some(match values.class().short_name() {
            "ndarray" => Self::Plain(vector(values)?),
            "DatetimeArray"
                if held(values, c"_dtype")?.class().short_name() == "DatetimeTZDtype" =>
            {
                Self::Zoned(backing()?)
            }
            "DatetimeArray" | "TimedeltaArray" | "StringArray" | "NumpyExtensionArray" => {
                Self::Plain(backing()?)
            }
            "IntegerArray" | "FloatingArray" | "BooleanArray" => Self::Masked {
                data: vector(stored(values, "_data")?)?,
                mask: vector(stored(values, "_mask")?)?,
            },
            "Categorical" => Self::Categorical {
                codes: backing()?,
                categories: Self::of_index(stored(held(values, c"_dtype")?, "_categories")?)?
                    .into(),
            },
            _ => Self::Unreadable(backing()?.length()),
        })
    }

    fn length(&self) -> usize {
        match self {
            Self::Range { length, .. } | Self::Unreadable(length) => *length,
            Self::Plain(array)
            | Self::Zoned(array)
            | Self::Masked { data: array, .. }
            | Self::Categorical { codes: array, .. } => array.length(),
        }
    }

    fn dtype(&self) -> Option<String> {
        match self {
            Self::Range { .. } => Some("int64".into()),
            Self::Plain(array) | Self::Masked { data: array, .. } => Some(array.dtype.name()),
            Self::Zoned(array) => Some(array.dtype.name().replace(']', ", UTC]")),
            Self::Categorical { categories, .. } => categories.dtype(),
            Self::Unreadable(_) => None,
        }
    }

    fn get(&self, row: usize) -> Option<Element> {
        let missing = Some(Element::Object(known().none));
        match self {
            Self::Range { start, step, length } => (row < *length)
                .then(|| Element::Int(start.wrapping_add(step.wrapping_mul(row as i64)))),
            Self::Plain(array) | Self::Zoned(array) => array.get(row),
            Self::Masked { mask, .. } if matches!(mask.get(row)?, Element::Bool(true)) => missing,
            Self::Masked { data, .. } => data.get(row),
            Self::Categorical { codes, categories } => match codes.get(row)? {
                Element::Int(code @ 0..) => categories.get(code as usize),
                _ => missing,
            },
            Self::Unreadable(_) => None,
        }
    }
}

/// The positions among the columns of a block's rows.
fn placement(block: Obj) -> Option<Vec<i64>> {
    let indexer = block.native_attribute(c"_mgr_locs")?.native_attribute(c"indexer")?;
    if !indexer.is(known().slice) {
        let array = Array::of(*indexer)?;
        let number = |row| if let Element::Int(at) = array.get(row)? { Some(at) } else { None };
        return (0..array.length()).map(number).collect();
    }
    let [start, stop, step] = indexer.slice_parts().map(Obj::exact_int);
    let (stop, step) = (stop.unwrap_or(-1), step.unwrap_or(1));
    let all = std::iter::successors(start, |at| at.checked_add(step));
    Some(all.take_while(|at| (stop - at).signum() == step.signum()).collect())
}

/// A grid whose first column is the index, under [`HEADINGS`].
pub struct PandasTable {
    /// A series has one dimension.
    pub shape: Vec<usize>,
    name: Obj,
    labels: Option<Column>,
    columns: Vec<Option<Column>>,
    rows: usize,
}

impl PandasTable {
    pub fn of(table: Obj, limit: usize) -> Option<Self> {
        let manager = stored(table, "_mgr")?;
        let axes = held(manager, c"axes").filter(|axes| axes.is(known().list))?;
        let blocks = held(manager, c"blocks").filter(|all| all.is(known().tuple))?;
        let (axes, blocks) = (axes.list(), blocks.tuple());
        let index = Column::of_index(*axes.last()?);
        let labels = (axes.len() == 2).then(|| Column::of_index(axes[0])).flatten();
        let (mut count, mut height) = (0, index.as_ref().map(Column::length));
        let mut columns = vec![index];
        for &block in blocks {
            let values = held(block, c"values")?;
            let places = if axes.len() == 2 { placement(block)? } else { vec![0] };
            count += places.len();
            for (row, at) in places.into_iter().enumerate() {
                let Some(at) = usize::try_from(at).ok().filter(|&at| at < limit) else { continue };
                if columns.len() < at + 2 {
                    columns.resize_with(at + 2, || None);
                }
                columns[at + 1] = Column::of_values(values, row);
                height = height.or(columns[at + 1].as_ref().map(Column::length));
            }
        }
        let height = height?;
        Some(Self {
            shape: if axes.len() == 2 { vec![height, count] } else { vec![height] },
            name: if axes.len() == 2 { Obj::NULL } else { table.stored_attribute("_name") },
            rows: height.min(ROWS).min(limit / (columns.len() - 1).max(1)),
            labels,
            columns,
        })
    }

    pub fn labels_dtype(&self) -> Option<String> {
        self.labels.as_ref()?.dtype()
    }

    pub fn cells(&self) -> usize {
        (HEADINGS + self.rows) * self.columns.len()
    }

    /// The cells that were cut.
    pub fn lacking(&self) -> usize {
        self.shape.iter().product::<usize>().saturating_sub(self.rows * (self.columns.len() - 1))
    }

    pub fn cost(&self) -> usize {
        COLUMN_COST * (self.columns.len() + 2)
    }
}

impl Heap {
    pub(super) fn see_element(&mut self, element: Option<Element>, reach: Reach) -> Seen {
        match element {
            None => Seen::UNBOUND,
            Some(Element::Bool(truth)) => Seen::plain(Tag::Bool, truth.into()),
            Some(Element::Int(number)) => Seen::plain(Tag::Int, number as u64),
            Some(Element::Float(number)) => Seen::plain(Tag::Float, number.to_bits()),
            Some(Element::Text(text)) => self.description(text.as_bytes()),
            Some(Element::Object(object)) => self.see(object, reach),
        }
    }

    pub(super) fn see_cell(&mut self, table: &PandasTable, position: usize, reach: Reach) -> Seen {
        let width = table.columns.len();
        let (row, at) = (position / width, position % width);
        let column = table.columns[at].as_ref();
        let element = match (row, at) {
            (0, 0) => Some(Element::Int(width as i64)),
            (0, _) if table.shape.len() == 1 => Some(Element::Object(table.name)),
            (0, _) => table.labels.as_ref().and_then(|labels| labels.get(at - 1)),
            (1, _) => column.and_then(Column::dtype).map(Element::Text),
            _ => column.and_then(|column| column.get(row - HEADINGS)),
        };
        self.see_element(element, reach)
    }
}
