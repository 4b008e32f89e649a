//! Values as text that reads like Python's, within a budget.
//!
//! What the budget leaves out is `...`; what the trace lacks or doubts is marked in angle brackets.

pub(crate) mod access;
mod arrays;
mod holder;
mod library;
mod shown;

use ttd_format::ObjectId;
use ttd_format::object::{Kind, class};

use crate::error::Result;
use crate::state::{Marks, ObjectView, Omitted, State, View};
use crate::store::Value;
use crate::text::repr::{self, Unicode};
use crate::text::{characters, inert};
pub(crate) use holder::holder;
use library::Style;
pub use shown::{BRIEF, Named, Shown};

/// Deeper nesting is left out, which also bounds the recursion here.
const MAX_DEPTH: usize = 40;
/// Longer integers read in hexadecimal, since decimal takes time in the square of the length.
pub(crate) const MAX_DECIMAL_BITS: u64 = 1 << 18;
const INDENT: &str = "    ";

/// A value's text, with what a caller would otherwise have to search that text for.
pub(crate) struct Rendering {
    pub text: String,
    /// Those of the value and of all that the text shows inside it.
    pub marks: Marks,
    /// The text has `...` in place of some part.
    pub is_abridged: bool,
}

impl State {
    /// As [`State::render`].
    pub(crate) fn rendering(&self, value: &Value, budget: usize) -> Result<Rendering> {
        let mut renderer = Renderer::new(self, budget);
        let text = renderer.value(value)?.line();
        Ok(Rendering { text, marks: renderer.marks, is_abridged: renderer.is_abridged })
    }

    /// One line of about `budget` characters at most.
    pub fn render(&self, value: &Value, budget: usize) -> Result<String> {
        self.render_pretty(value, budget, usize::MAX)
    }

    /// As [`State::render`], with what does not fit in `width` columns broken over lines.
    pub fn render_pretty(&self, value: &Value, budget: usize, width: usize) -> Result<String> {
        let mut out = String::new();
        Renderer::new(self, budget).value(value)?.write(&mut out, 0, width);
        Ok(out)
    }

    /// As [`State::render`] with nothing marked uncertain, and whether the budget ran out.
    pub(crate) fn render_undoubted(&self, value: &Value, budget: usize) -> Result<(String, bool)> {
        let mut renderer = Renderer { shows_doubt: false, ..Renderer::new(self, budget) };
        Ok((renderer.value(value)?.line(), renderer.budget == 0))
    }
}

/// Python's whole `repr` of the value of a [`View::Plain`].
pub fn plain(value: &Value, unicode: Unicode) -> String {
    match value {
        Value::None => "None".into(),
        Value::Bool(truth) => if *truth { "True" } else { "False" }.into(),
        Value::Int(number) => number.to_string(),
        Value::Float(number) => repr::float(*number),
        Value::BigInt(number) if number.bits() > MAX_DECIMAL_BITS => format!("{:#x}", **number),
        Value::BigInt(number) => number.to_string(),
        Value::Str(text) => repr::str(text, unicode),
        Value::Bytes(bytes) => repr::bytes(bytes),
        Value::Described(description) => description.repr.clone(),
        Value::Foreign(class) => format!("<{class} object>"),
        Value::Unbound | Value::Long { .. } | Value::Object(_) => "<unknown>".into(),
    }
}

/// The description of an object that is not shown by its contents.
pub(crate) fn describe(state: &State, view: &ObjectView) -> Result<Option<String>> {
    let text = |value: &Value| -> Result<Option<String>> {
        let View::Plain(value, _) = state.view(value)? else { return Ok(None) };
        Ok(match &value {
            Value::Described(description) => Some(description.repr.clone()),
            _ => value.as_name().map(Into::into),
        })
    };
    let or_unknown =
        |value| Ok::<_, crate::error::Error>(text(value)?.unwrap_or_else(|| "?".into()));
    Ok(Some(match view.kind() {
        Kind::Class => {
            let module = text(view.object.item(class::MODULE))?.filter(|name| name != "builtins");
            let prefix = module.map_or_default(|module| module + ".");
            format!("<class '{prefix}{}'>", or_unknown(view.object.item(class::QUALNAME))?)
        }
        Kind::Module => format!("<module '{}'>", or_unknown(view.value())?),
        Kind::Other => match (text(view.value())?, view.attr("__qualname__")) {
            (Some(repr), _) => repr,
            (None, Some(name)) => format!("<{} {}>", view.type_name(), or_unknown(name)?),
            (None, None) => format!("<{} object>", view.type_name()),
        },
        _ => return Ok(None),
    }))
}

/// Whether the object reads as something other than its type's name and its contents.
pub(crate) fn has_style(view: &ObjectView) -> bool {
    Style::of(view).is_some()
}

pub(crate) fn is_table(view: &ObjectView) -> bool {
    matches!(Style::of(view), Some(Style::Table))
}

/// Text that may be broken over lines between its children.
#[derive(Default)]
pub(crate) struct TextNode {
    open: String,
    children: Vec<TextNode>,
    close: String,
    /// Its width on one line.
    width: usize,
}

impl TextNode {
    pub(crate) fn new(open: String, children: Vec<TextNode>, close: &str) -> Self {
        let inner: usize = children.iter().map(|child| child.width + 2).sum();
        let width = open.chars().count() + inner.saturating_sub(2) + close.len();
        Self { open, children, close: close.into(), width }
    }

    pub(crate) fn leaf(text: impl Into<String>) -> Self {
        Self::new(text.into(), Vec::new(), "")
    }

    pub(crate) fn between(mut self, prefix: &str, suffix: &str) -> Self {
        self.open.insert_str(0, prefix);
        self.close.push_str(suffix);
        self.width += prefix.chars().count() + suffix.len();
        self
    }

    pub(crate) fn line(&self) -> String {
        let mut line = String::new();
        self.write(&mut line, 0, usize::MAX);
        line
    }

    pub(crate) fn write(&self, out: &mut String, depth: usize, width: usize) {
        let broken = self.width + depth * INDENT.len() > width && !self.children.is_empty();
        let new_line = |out: &mut String, depth| out.extend(["\n", &INDENT.repeat(depth)]);
        out.push_str(&self.open);
        for (index, child) in self.children.iter().enumerate() {
            if broken {
                new_line(out, depth + 1);
                child.write(out, depth + 1, width);
                out.push(',');
            } else {
                out.push_str(if index > 0 { ", " } else { "" });
                child.write(out, depth, usize::MAX);
            }
        }
        if broken {
            new_line(out, depth);
        }
        out.push_str(if broken { self.close.trim_start_matches(',') } else { &self.close });
    }
}

/// A child of an object, with what labels it.
enum LabelledChild<'a> {
    Item(&'a Value),
    Entry(&'a Value, &'a Value),
    Pair(&'a Value, &'a Value),
    Attribute(std::borrow::Cow<'a, str>, &'a Value),
}

pub(crate) struct Renderer<'a> {
    pub state: &'a State,
    pub budget: usize,
    /// The objects being rendered, outermost first.
    path: Vec<ObjectId>,
    shows_doubt: bool,
    /// See [`Rendering`].
    marks: Marks,
    is_abridged: bool,
}

impl<'a> Renderer<'a> {
    pub(crate) fn new(state: &'a State, budget: usize) -> Self {
        Self {
            state,
            budget,
            path: Vec::new(),
            shows_doubt: true,
            marks: Marks::default(),
            is_abridged: false,
        }
    }

    /// Stands for what is left out.
    fn ellipsis(&mut self) -> &'static str {
        self.is_abridged = true;
        "..."
    }

    pub(crate) fn value(&mut self, value: &Value) -> Result<TextNode> {
        let view = self.state.view(value)?;
        let mut marks = view.marks();
        let node = match &view {
            View::Plain(value, _) => self.plain(value),
            View::Object(object) => self.object(object, &mut marks)?,
        };
        marks.uncertain &= self.shows_doubt;
        self.marks = self.marks.or(marks);
        let note = annotation(marks);
        self.spend(note.len());
        Ok(node.between("", &note))
    }

    fn plain(&mut self, value: &Value) -> TextNode {
        // Enough of a text to recognise it by, however little budget is left.
        let room = self.budget.max(24);
        let unicode = self.state.timeline().unicode();
        let text = match value {
            Value::Str(text) if characters(text).nth(room).is_some() => {
                let end = characters(text).take(room).map(<[u8]>::len).sum();
                repr::str(&text[..end], unicode) + self.ellipsis()
            }
            Value::Bytes(bytes) if bytes.len() > room => {
                repr::bytes(&bytes[..room]) + self.ellipsis()
            }
            Value::Str(_) | Value::Bytes(_) => plain(value, unicode),
            _ => return self.description(&plain(value, unicode)),
        };
        self.spend(text.len());
        TextNode::leaf(text)
    }

    pub(crate) fn description(&mut self, text: &str) -> TextNode {
        let shown: String = text.chars().take(self.budget.max(60)).collect();
        self.spend(shown.len());
        TextNode::leaf(inert(&shown) + if shown.len() < text.len() { self.ellipsis() } else { "" })
    }

    fn object(&mut self, view: &ObjectView, marks: &mut Marks) -> Result<TextNode> {
        if let Some(style) =
            Style::of(view).filter(|_| !self.path.contains(&view.id) && self.path.len() < MAX_DEPTH)
        {
            self.path.push(view.id);
            let node = self.styled(view, style, marks)?;
            self.path.pop();
            if let Some(node) = node {
                return Ok(node);
            }
        }
        if let Some(description) = describe(self.state, view)? {
            // A name is whole, whatever is known of the attributes behind it.
            if view.kind() != Kind::Other {
                *marks = Marks::default();
            } else if view.value().as_name().is_some() {
                marks.omitted = None;
            }
            return Ok(self.description(&description));
        }
        let name = inert(&view.type_name());
        let (open, close) = match view.kind() {
            Kind::List | Kind::Deque => ("[", "]"),
            Kind::Tuple if view.object.items.len() == 1 => ("(", ",)"),
            Kind::Tuple => ("(", ")"),
            Kind::Set | Kind::FrozenSet if view.items().next().is_none() => ("", ""),
            Kind::Set | Kind::FrozenSet | Kind::Dict => ("{", "}"),
            _ => ("", ""),
        };
        let is_literal = !open.is_empty() && matches!(&*name, "list" | "tuple" | "set" | "dict");
        if self.path.contains(&view.id) || self.path.len() >= MAX_DEPTH {
            let rest = self.ellipsis();
            return Ok(self.description(&match is_literal {
                true => format!("{open}{rest}{}", close.trim_start_matches(',')),
                false => format!("{name}({rest})"),
            }));
        }
        self.spend(if is_literal { 2 } else { name.len() + 2 });
        self.path.push(view.id);
        let mut arguments = Vec::new();
        if !open.is_empty() {
            let entries = view.entries().map(|(key, value)| LabelledChild::Entry(key, value));
            let mut children =
                self.children(view.items().map(LabelledChild::Item).chain(entries))?;
            if children.is_empty() && view.object.shallow {
                children.push(TextNode::leaf(self.ellipsis()));
            }
            arguments.push(TextNode::new(open.into(), children, close));
        }
        match view.kind() {
            Kind::ByteArray => {
                let content = view.bytes().take(self.budget.saturating_add(25)).collect();
                arguments.push(self.plain(&Value::Bytes(content)));
            }
            Kind::Scalar | Kind::Cell if view.value().is_bound() => {
                arguments.push(self.value(view.value())?);
            }
            Kind::Exception => {
                if let Some(args) = view.attr("args").and_then(Value::as_object) {
                    let args = self.state.view_object(args)?;
                    *marks = marks.or(args.marks);
                    arguments = self.children(args.items().map(LabelledChild::Item))?;
                }
            }
            _ => {}
        }
        let attributes = view.attrs().map(|(name, value)| LabelledChild::Attribute(name, value));
        arguments.extend(self.children(attributes)?);
        self.path.pop();
        Ok(match arguments.len() {
            1 if is_literal => arguments.swap_remove(0),
            1 if !open.is_empty() => arguments.swap_remove(0).between(&(name + "("), ")"),
            _ => TextNode::new(name + "(", arguments, ")"),
        })
    }

    fn children<'v>(
        &mut self,
        children: impl Iterator<Item = LabelledChild<'v>>,
    ) -> Result<Vec<TextNode>> {
        let mut nodes = Vec::new();
        for child in children {
            if self.budget == 0 {
                nodes.push(TextNode::leaf(self.ellipsis()));
                break;
            }
            self.spend(2);
            let (label, value) = match child {
                LabelledChild::Item(value) => (String::new(), value),
                LabelledChild::Entry(key, value) => (self.value(key)?.line() + ": ", value),
                LabelledChild::Pair(first, second) => {
                    nodes.push(TextNode::new(
                        "(".into(),
                        vec![self.value(first)?, self.value(second)?],
                        ")",
                    ));
                    continue;
                }
                LabelledChild::Attribute(name, value) => {
                    self.spend(name.len());
                    (inert(&name) + "=", value)
                }
            };
            nodes.push(self.value(value)?.between(&label, ""));
        }
        Ok(nodes)
    }

    pub(crate) fn spend(&mut self, characters: usize) {
        self.budget = self.budget.saturating_sub(characters);
    }
}

/// What follows a value that is not exact.
pub fn annotation(marks: Marks) -> String {
    let omitted = match marks.omitted {
        None => String::new(),
        Some(Omitted::Count(count)) => format!(" <{count} more not recorded>"),
        Some(Omitted::Unknown) => " <contents not recorded>".into(),
    };
    omitted + if marks.uncertain { " <uncertain>" } else { "" }
}
