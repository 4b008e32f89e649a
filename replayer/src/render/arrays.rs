//! Arrays and pandas tables, in the form of the call that would make them.

use super::library::need;
use super::{Renderer, TextNode};
use crate::error::Result;
use crate::state::element::{self, Table};
use crate::state::{ObjectView, Omitted};
use crate::store::Value;
use crate::text::inert;

/// The characters that a table's cell is expected to take.
const CELL_WIDTH: usize = 10;
/// numpy's own limit.
const MAX_RANK: usize = 64;

fn list(children: Vec<TextNode>) -> TextNode {
    TextNode::new("[".into(), children, "]")
}

fn keyword(name: &str, text: &str) -> TextNode {
    TextNode::leaf(format!("{name}={}", inert(text)))
}

impl Renderer<'_> {
    pub(super) fn typed_array(&mut self, view: &ObjectView) -> Result<Option<Vec<TextNode>>> {
        let (code, dtype) = (need!(view.attr("typecode")), need!(element::dtype(view)));
        let (mut arguments, items) = (vec![self.value(code)?], &view.object.items);
        if items.is_empty() {
            return Ok(Some(arguments));
        }
        arguments.push(if dtype.starts_with("<U") {
            let characters = items.iter().filter_map(Value::as_name);
            let text: String = characters.map(|it| it.chars().next().unwrap_or('\0')).collect();
            self.plain(&Value::Str(text.into_bytes().into()))
        } else {
            self.elements(view, &dtype, &[items.len()], 0)?
        });
        Ok(Some(arguments))
    }

    pub(super) fn array(&mut self, view: &ObjectView) -> Result<Option<Vec<TextNode>>> {
        let (shape, dtype) =
            (need!(element::text(view, "shape")), need!(element::text(view, "dtype")));
        let mut lengths = need!(element::shape(view));
        lengths.truncate(MAX_RANK);
        let elements = match lengths.contains(&0) {
            true => list(Vec::new()),
            false => self.elements(view, &dtype, &lengths, 0)?,
        };
        let mut arguments = vec![elements, keyword("shape", &shape), keyword("dtype", &dtype)];
        // A subclass may keep part of its meaning there, as a masked array does.
        let attributes =
            view.attrs().map(|(name, value)| super::LabelledChild::Attribute(name, value));
        arguments.extend(self.children(attributes)?);
        Ok(Some(arguments))
    }

    /// The part of an array that has these lengths and starts at item `first`.
    fn elements(
        &mut self,
        view: &ObjectView,
        dtype: &str,
        lengths: &[usize],
        first: usize,
    ) -> Result<TextNode> {
        let Some((&length, inner)) = lengths.split_first() else {
            return self.element(view.object.item(first), dtype);
        };
        let stride = inner.iter().fold(1, |product: usize, &next| product.saturating_mul(next));
        let mut rows = Vec::new();
        for start in (0..length).map(|row| first.saturating_add(row.saturating_mul(stride))) {
            if self.budget == 0 || start >= view.object.items.len() {
                rows.push(TextNode::leaf(self.ellipsis()));
                break;
            }
            self.spend(2);
            rows.push(self.elements(view, dtype, inner, start)?);
        }
        Ok(list(rows))
    }

    fn element(&mut self, logged: &Value, dtype: &str) -> Result<TextNode> {
        match logged {
            Value::Unbound => {
                self.marks.omitted.get_or_insert(Omitted::Unknown);
                Ok(self.description("<not recorded>"))
            }
            _ => self.value(&element::decode(logged, dtype)),
        }
    }

    pub(super) fn table(&mut self, view: &ObjectView) -> Result<Option<Vec<TextNode>>> {
        let (table, shape) = (need!(Table::of(view)), need!(element::text(view, "shape")));
        let height = element::shape(view).and_then(|lengths| lengths.first().copied());
        let rows = table.rows().min((self.budget / table.width / CELL_WIDTH).max(3));
        let column = |renderer: &mut Self, at: usize| {
            let dtype = table.dtype(at);
            let rest = (Some(rows) < height).then(|| Ok(TextNode::leaf(renderer.ellipsis())));
            let cells = (0..rows).map(|row| renderer.element(table.cell(row, at), &dtype));
            cells.chain(rest).collect::<Result<_>>().map(list)
        };
        let is_series = shape.ends_with(",)");
        let data = if is_series {
            column(self, 1)?
        } else {
            let (dtype, mut columns) =
                (element::text(view, "dtype").unwrap_or_default(), Vec::new());
            for at in 1..table.width {
                if self.budget == 0 {
                    columns.push(TextNode::leaf(self.ellipsis()));
                    break;
                }
                let label = self.element(table.label(at), &dtype)?.line();
                columns.push(column(self, at)?.between(&(label + ": "), ""));
            }
            TextNode::new("{".into(), columns, "}")
        };
        let mut arguments = vec![data, column(self, 0)?.between("index=", "")];
        let name = Some(table.label(1))
            .filter(|name| is_series && !matches!(name, Value::None | Value::Unbound));
        arguments.extend(self.labelled("name", name)?);
        arguments.push(keyword("shape", &shape));
        Ok(Some(arguments))
    }
}
