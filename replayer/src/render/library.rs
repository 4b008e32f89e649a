//! The standard library's types, as their own `__repr__` would show them.

use ttd_format::object::{Kind, class, field};

use super::{LabelledChild, Renderer, TextNode};
use crate::error::Result;
use crate::state::{Marks, ObjectView, View};
use crate::store::Value;
use crate::text::inert;

/// The types whose instances have a form here, by who defines their `__repr__`.
#[derive(Clone, Copy)]
pub(super) enum Style {
    Dataclass,
    NamedTuple,
    Struct,
    Enum,
    Fraction,
    Uuid,
    Path,
    Counter,
    OrderedDict,
    DefaultDict,
    Deque,
    Namespace,
    Partial,
    Method,
    MappingView,
    TypedArray,
    Array,
    Table,
    /// Its description names its class already.
    Described,
}

fn style_text(view: &ObjectView) -> Option<String> {
    view.class.as_ref()?.field(field::VALUE).as_name().map(Into::into)
}

impl Style {
    pub fn of(view: &ObjectView) -> Option<Self> {
        if view.object.shallow {
            return None;
        }
        let has = |name| view.kind() == Kind::Other && view.members().any(|(key, _)| key == name);
        Some(match style_text(view)?.split([' ', ':']).next()? {
            "dataclass" => Self::Dataclass,
            "namedtuple" => Self::NamedTuple,
            "struct" => Self::Struct,
            "enum.Enum" | "enum.Flag" => Self::Enum,
            "fractions.Fraction" => Self::Fraction,
            "uuid.UUID" => Self::Uuid,
            "pathlib.PurePath" => Self::Path,
            "collections.Counter" => Self::Counter,
            "collections.OrderedDict" => Self::OrderedDict,
            "collections.defaultdict" => Self::DefaultDict,
            "collections.deque" => Self::Deque,
            "types.SimpleNamespace" => Self::Namespace,
            "functools.partial" => Self::Partial,
            "method" => Self::Method,
            "pandas.DataFrame" | "pandas.Series" if has("shape") => Self::Table,
            name if name.starts_with("datetime.") => Self::Described,
            _ if has("mapping") => Self::MappingView,
            _ if has("typecode") => Self::TypedArray,
            _ if has("shape") && has("dtype") => Self::Array,
            _ => return None,
        })
    }
}

/// Leaves the function with no form for the object, if a part of it is missing.
macro_rules! need {
    ($part:expr) => {
        match $part {
            Some(part) => part,
            None => return Ok(None),
        }
    };
}
pub(super) use need;

impl Renderer<'_> {
    /// `marks` gains those of the parts that are shown as if they were the object's own.
    pub(super) fn styled(
        &mut self,
        view: &ObjectView,
        style: Style,
        marks: &mut Marks,
    ) -> Result<Option<TextNode>> {
        let mut name = inert(&view.type_name());
        let text = style_text(view).unwrap_or_default();
        let fields = text.split_whitespace().skip(1);
        let named = |name: &str, value| LabelledChild::Attribute(name.to_owned().into(), value);
        let entries = || view.entries().map(|(key, value)| LabelledChild::Entry(key, value));
        let arguments = match style {
            Style::Dataclass => {
                name = inert(&need!(qualname(view)));
                // A field that is not set yet, or that the class holds, is left out.
                self.children(fields.filter_map(|field| Some(named(field, view.attr(field)?))))?
            }
            Style::NamedTuple | Style::Struct => {
                if let Some(full) = text.split(' ').next().and_then(|it| it.strip_prefix("struct:"))
                {
                    name = inert(full);
                }
                self.children(fields.zip(view.items()).map(|(field, item)| named(field, item)))?
            }
            Style::Enum => {
                let member =
                    need!(view.attr("_name_")).as_name().map(|it| format!(".{}", inert(&it)));
                let value = self.value(need!(view.attr("_value_")))?;
                return Ok(Some(
                    value.between(&format!("<{name}{}: ", member.unwrap_or_default()), ">"),
                ));
            }
            Style::Fraction => {
                let parts = [need!(view.attr("_numerator")), need!(view.attr("_denominator"))];
                self.children(parts.into_iter().map(LabelledChild::Item))?
            }
            Style::Uuid => {
                let mut digits = match need!(view.attr("int")) {
                    Value::Int(number) => format!("{number:032x}"),
                    Value::BigInt(number) => format!("{:032x}", **number),
                    _ => return Ok(None),
                };
                [20, 16, 12, 8].into_iter().for_each(|at| digits.insert(at, '-'));
                vec![self.description(&format!("'{digits}'"))]
            }
            Style::Path => {
                let parts = need!(view.attr("_raw_paths").or(view.attr("_parts")));
                let parts = need!(self.part(parts, marks)?);
                let parts = parts
                    .items()
                    .map(|part| if let Value::Str(text) = part { Some(&**text) } else { None });
                let parts: Vec<_> = need!(parts.collect());
                let path = need!(join_path(&parts, name.contains("Windows")));
                vec![self.plain(&Value::Str(path.into()))]
            }
            Style::Counter | Style::OrderedDict if view.entries().next().is_none() => Vec::new(),
            Style::Counter => {
                let number = |value: &Value| match *value {
                    Value::Int(count) => Some(count as f64),
                    Value::Float(count) => Some(count),
                    _ => None,
                };
                let mut counts = Vec::from_iter(view.entries());
                if counts.iter().all(|(_, count)| number(count).is_some()) {
                    let rank = |entry: &(_, &Value)| -number(entry.1).unwrap_or_default();
                    counts.sort_by(|one, other| rank(one).total_cmp(&rank(other)));
                }
                vec![self.group(
                    "{",
                    counts.into_iter().map(|(key, count)| LabelledChild::Entry(key, count)),
                    "}",
                )?]
            }
            Style::OrderedDict
                if self.state.timeline().process().process.python.starts_with("3.11.") =>
            {
                vec![self.group(
                    "[",
                    view.entries().map(|(key, value)| LabelledChild::Pair(key, value)),
                    "]",
                )?]
            }
            Style::OrderedDict => vec![self.group("{", entries(), "}")?],
            Style::DefaultDict => {
                let factory = view.attr("default_factory").unwrap_or(&Value::None);
                vec![self.value(factory)?, self.group("{", entries(), "}")?]
            }
            Style::Deque => {
                let mut arguments =
                    vec![self.group("[", view.items().map(LabelledChild::Item), "]")?];
                arguments.extend(self.labelled("maxlen", view.attr("maxlen"))?);
                arguments
            }
            Style::Namespace => {
                name = if name == "SimpleNamespace" { "namespace".into() } else { name };
                self.children(
                    view.attrs().map(|(name, value)| LabelledChild::Attribute(name, value)),
                )?
            }
            Style::Partial => {
                name = if name == "partial" { "functools.partial".into() } else { name };
                let function = need!(view.attr("func"));
                let positional = need!(self.part(need!(view.attr("args")), marks)?);
                let keywords = need!(self.part(need!(view.attr("keywords")), marks)?);
                let keywords = keywords.entries().filter_map(|(key, value)| {
                    Some(LabelledChild::Attribute(key.as_name()?, value))
                });
                self.children(
                    [function]
                        .into_iter()
                        .chain(positional.items())
                        .map(LabelledChild::Item)
                        .chain(keywords),
                )?
            }
            Style::Method => {
                let description = need!(view.value().as_name());
                let opening = format!("{} of ", inert(description.trim_end_matches('>')));
                return Ok(Some(self.value(need!(view.attr("__self__")))?.between(&opening, ">")));
            }
            Style::MappingView if name == "mappingproxy" => {
                vec![self.value(need!(view.attr("mapping")))?]
            }
            Style::MappingView => {
                let mapping = need!(self.part(need!(view.attr("mapping")), marks)?);
                let shown = mapping.entries().map(|(key, value)| match name.rsplit('_').next() {
                    Some("keys") => LabelledChild::Item(key),
                    Some("values") => LabelledChild::Item(value),
                    _ => LabelledChild::Pair(key, value),
                });
                vec![self.group("[", shown, "]")?]
            }
            Style::TypedArray => need!(self.typed_array(view)?),
            Style::Array => {
                name = if name == "ndarray" { "array".into() } else { name };
                need!(self.array(view)?)
            }
            Style::Table => need!(self.table(view)?),
            Style::Described => return self.value(view.value()).map(Some),
        };
        self.spend(name.len() + 2);
        Ok(Some(TextNode::new(name + "(", arguments, ")")))
    }

    /// A container inside an object, if its contents were captured.
    fn part(&self, value: &Value, marks: &mut Marks) -> Result<Option<ObjectView>> {
        let View::Object(part) = self.state.view(value)? else { return Ok(None) };
        *marks = marks.or(part.marks);
        Ok((!part.object.shallow).then_some(part))
    }

    fn group<'v>(
        &mut self,
        open: &str,
        children: impl Iterator<Item = LabelledChild<'v>>,
        close: &str,
    ) -> Result<TextNode> {
        Ok(TextNode::new(open.into(), self.children(children)?, close))
    }

    /// A keyword argument that is shown however little budget is left.
    pub(super) fn labelled(
        &mut self,
        label: &str,
        value: Option<&Value>,
    ) -> Result<Option<TextNode>> {
        value.map(|value| Ok(self.value(value)?.between(&format!("{label}="), ""))).transpose()
    }
}

fn qualname(view: &ObjectView) -> Option<String> {
    view.class.as_ref()?.item(class::QUALNAME).as_name().map(Into::into)
}

/// As `pathlib` joins and tidies a path. Windows' rules for drives are not followed here.
fn join_path(parts: &[&[u8]], is_windows: bool) -> Option<Vec<u8>> {
    let parts = &parts[parts.iter().rposition(|part| part.starts_with(b"/")).unwrap_or(0)..];
    let slashes =
        parts.first().map_or(0, |first| first.iter().take_while(|&&byte| byte == b'/').count());
    let names = parts.iter().flat_map(|part| part.split(|&byte| byte == b'/'));
    let names = Vec::from_iter(names.filter(|name| !matches!(name, [] | [b'.'])));
    let path = [vec![b'/'; if slashes > 2 { 1 } else { slashes }], names.join(&b'/')].concat();
    (!is_windows).then(|| if path.is_empty() { b".".into() } else { path })
}
