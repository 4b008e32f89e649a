//! A step as one line of JSON.

use rustc_hash::FxHashSet;
use serde::Serialize;
use ttd_format::ObjectId;
use ttd_format::object::Kind;

use crate::error::{Result, check_size};
use crate::render::{describe, has_style, is_table, plain};
use crate::state::element::{self, Table};
use crate::state::{Marks, ObjectView, Scope, State, View};
use crate::store::output::Written;
use crate::store::{Event, Value};
use crate::text::{json, repr};

/// The characters of a `repr` that sums up contents which the line holds too.
const SUMMARY: usize = 1_000;

/// Appends the state's step to `out` as a line, with all its variables if `values`.
pub fn write_step(
    state: &State,
    output: &[Written],
    values: bool,
    out: &mut Vec<u8>,
) -> Result<()> {
    let frame = state.top()?;
    let mut writer = Writer { state, out, written: FxHashSet::default(), pending: Vec::new() };
    writer.text("{\"step\":");
    writer.json(&state.step());
    writer.field("event", state.event().name());
    writer.field("thread", &state.thread());
    if let Some((id, name)) = state.task()? {
        writer.field("task", &name);
        writer.field("task_id", &id);
    }
    writer.field("frame", &frame.id);
    writer.field("depth", &state.depth());
    writer.field("file", &frame.code.file);
    writer.field("line", &frame.line());
    writer.field("function", &frame.code.qualname);
    if !output.is_empty() {
        writer.field("output", output);
    }
    if values {
        writer.scope("locals", frame.locals()?)?;
        writer.scope("globals", frame.globals()?)?;
        if let Some(operand) = state.operand()? {
            writer.key(if state.event() == Event::Raise { "exception" } else { "value" });
            writer.graph(operand, false)?;
        }
    }
    writer.text("}\n");
    Ok(())
}

/// Output that waits for the values before it. Nesting is unbounded, so there is no recursion.
enum Deferred {
    Text(&'static str),
    Name(String),
    Value(Value),
}

struct Writer<'a> {
    state: &'a State,
    out: &'a mut Vec<u8>,
    written: FxHashSet<ObjectId>,
    /// The next piece is last.
    pending: Vec<Deferred>,
}

impl Writer<'_> {
    fn scope(&mut self, key: &str, scope: Scope) -> Result<()> {
        self.key(key);
        self.text("{");
        for (index, variable) in scope.variables.into_iter().enumerate() {
            self.text(if index > 0 { "," } else { "" });
            self.json(&variable.name);
            self.text(":");
            self.graph(variable.value, variable.uncertain)?;
        }
        self.text("}");
        if !scope.marks.is_exact() {
            self.field(&format!("{key}_marks"), &scope.marks);
        }
        Ok(())
    }

    /// Writes a value and all that it holds.
    fn graph(&mut self, root: Value, uncertain: bool) -> Result<()> {
        self.value(&root, Marks::doubted(uncertain))?;
        while let Some(piece) = self.pending.pop() {
            match piece {
                Deferred::Text(text) => self.text(text),
                Deferred::Name(name) => {
                    self.json(&name);
                    self.text(":");
                }
                Deferred::Value(value) => self.value(&value, Marks::default())?,
            }
        }
        Ok(())
    }

    fn value(&mut self, value: &Value, binding: Marks) -> Result<()> {
        check_size(self.out.len(), "a step's values")?;
        if let Some(id) = value.as_object().filter(|&id| !self.written.insert(id)) {
            self.text("{\"ref\":");
            self.json(&id);
            self.marks(binding);
            self.text("}");
            return Ok(());
        }
        let view = self.state.view(value)?;
        self.text("{\"type\":");
        self.json(&view.type_name());
        self.marks(view.marks().or(binding));
        match &view {
            View::Plain(value, _) => {
                self.field("repr", &plain(value, self.state.timeline().unicode()));
                self.text("}");
            }
            View::Object(object) => self.object(object)?,
        }
        Ok(())
    }

    fn object(&mut self, view: &ObjectView) -> Result<()> {
        self.field("id", &view.id);
        if view.kind() == Kind::ByteArray {
            let content = repr::bytearray_content(&view.bytes().collect::<Vec<_>>());
            self.field("repr", &format!("{}({content})", view.type_name()));
        } else if has_style(view) {
            self.field("repr", &self.state.render(&Value::Object(view.id), SUMMARY)?);
        } else if let Some(description) = describe(self.state, view)? {
            self.field("repr", &description);
        }

        let start = self.pending.len();
        let value = |value: &Value| Deferred::Value(value.clone());
        let named = |(name, named): (std::borrow::Cow<'_, str>, &Value)| {
            [Deferred::Name(name.into_owned()), value(named)]
        };
        let dtype = element::dtype(view);
        let decoded = |logged, dtype: &str| [Deferred::Value(element::decode(logged, dtype))];
        if let Some(table) = Table::of(view).filter(|_| is_table(view)) {
            let dtype = dtype.unwrap_or_default();
            self.list(
                ",\"columns\":[",
                (1..table.width).map(|at| decoded(table.label(at), &dtype)),
                "]",
            );
            let dtypes = Vec::from_iter((0..table.width).map(|at| table.dtype(at)));
            self.pending.push(Deferred::Text(",\"rows\":["));
            for row in 0..table.rows() {
                let cells = dtypes
                    .iter()
                    .enumerate()
                    .map(|(at, dtype)| decoded(table.cell(row, at), dtype));
                self.list(if row > 0 { ",[" } else { "[" }, cells, "]");
            }
            self.pending.push(Deferred::Text("]"));
        } else if let Some(dtype) = dtype {
            self.list(
                ",\"items\":[",
                view.object.items.iter().map(|item| decoded(item, &dtype)),
                "]",
            );
        } else if view.has_items() {
            self.list(",\"items\":[", view.items().map(|item| [value(item)]), "]");
        } else if view.kind() == Kind::Dict {
            let [open, comma, close] = ["[", ",", "]"].map(|text| move || Deferred::Text(text));
            let pairs = view.entries().map(|(k, v)| [open(), value(k), comma(), value(v), close()]);
            self.list(",\"entries\":[", pairs, "]");
        } else if matches!(view.kind(), Kind::Scalar | Kind::Cell) && view.value().is_bound() {
            self.pending.extend([Deferred::Text(",\"value\":"), value(view.value())]);
        }
        if view.members().next().is_some() {
            self.list(",\"members\":{", view.members().map(named), "}");
        }
        let always = matches!(view.kind(), Kind::Instance | Kind::Class | Kind::Exception);
        if always || view.attrs().next().is_some() {
            self.list(",\"attrs\":{", view.attrs().map(named), "}");
        }
        self.pending.push(Deferred::Text("}"));
        self.pending[start..].reverse();
        Ok(())
    }

    fn list<const N: usize>(
        &mut self,
        open: &'static str,
        elements: impl Iterator<Item = [Deferred; N]>,
        close: &'static str,
    ) {
        self.pending.push(Deferred::Text(open));
        for (index, element) in elements.enumerate() {
            self.pending.extend((index > 0).then_some(Deferred::Text(",")));
            self.pending.extend(element);
        }
        self.pending.push(Deferred::Text(close));
    }

    fn marks(&mut self, marks: Marks) {
        if marks.uncertain {
            self.field("uncertain", &true);
        }
        if marks.redacted {
            self.field("redacted", &true);
        }
        if let Some(omitted) = marks.omitted {
            self.field("omitted", &omitted);
        }
    }

    fn field(&mut self, key: &str, value: &(impl Serialize + ?Sized)) {
        self.key(key);
        self.json(value);
    }

    fn key(&mut self, key: &str) {
        [",\"", key, "\":"].into_iter().for_each(|text| self.text(text));
    }

    fn json(&mut self, value: &(impl Serialize + ?Sized)) {
        json::write(self.out, value).expect("plain data always serialises into memory");
    }

    fn text(&mut self, text: &str) {
        self.out.extend_from_slice(text.as_bytes());
    }
}
