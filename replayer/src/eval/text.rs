//! `str` and `repr`, exactly as Python gives them.

use ttd_format::ObjectId;
use ttd_format::object::{Kind, class};

use super::classes::{ClassLookup, is_numpy_text};
use super::evaluator::Evaluator;
use super::term::{Container, Term};
use crate::error::{Result, refuse};
use crate::render::{self, BRIEF};
use crate::state::View;
use crate::store::Value;
use crate::syntax::ConversionFlag::{self, Ascii, Repr, Str};
use crate::text::repr;

pub(super) fn utf8(text: &[u8]) -> Result<&str> {
    std::str::from_utf8(text)
        .or_else(|_| refuse!(Unsupported, "this is not supported for text with lone surrogates"))
}

impl Evaluator<'_> {
    /// If the text `is_final`, so that nothing is computed from it, an object whose `repr` would
    /// give only its address reads as it does everywhere else.
    pub fn text(&mut self, term: &Term, how: ConversionFlag, is_final: bool) -> Result<String> {
        if how == Ascii {
            let mut escaped = String::new();
            for character in self.text(term, Repr, is_final)?.chars() {
                if character.is_ascii() {
                    escaped.push(character)
                } else {
                    repr::escape(&mut escaped, character.into())
                }
            }
            return Ok(escaped);
        }
        let text = self.nested(|this| match term {
            Term::Value(Value::Object(id)) => this.object_text(*id, how, is_final),
            _ => this.built_in_text(term, how, is_final),
        })?;
        self.spend_on_text(text.len())?;
        Ok(text)
    }

    fn built_in_text(
        &mut self,
        term: &Term,
        how: ConversionFlag,
        is_final: bool,
    ) -> Result<String> {
        // A label may be read, though nothing may be computed from it.
        let labelled = match term {
            Term::Value(value @ Value::Described(it))
                if how == Repr && is_numpy_text(it) && !value.is_redacted() =>
            {
                Some(term.clone())
            }
            Term::Value(value) if is_final => match self.state.view(value)? {
                View::Plain(value, marks) if marks.redacted && marks.omitted.is_none() => {
                    Some(value.into())
                }
                _ => None,
            },
            _ => None,
        };
        Ok(match (labelled.map_or_else(|| self.open(term, &[]), Ok)?, how) {
            (Term::Value(Value::Str(text)), Str) => utf8(&text)?.into(),
            (Term::Value(Value::Described(decimal)), Str) if decimal.class == "Decimal" => {
                crate::text::inert(
                    decimal.repr.trim_start_matches("Decimal('").trim_end_matches("')"),
                )
            }
            (Term::Value(Value::Described(_)), Str) => {
                refuse!(
                    NeedsCode,
                    "this needs `{}.__str__`, and replay runs no code",
                    self.type_name(term)?
                )
            }
            // A zone that is written in Python is recorded by its type alone.
            (Term::Value(Value::Described(time)), _)
                if !is_final
                    && matches!(&*time.class, "time" | "datetime")
                    && time.repr.contains('<') =>
            {
                refuse!(
                    NeedsCode,
                    "this needs the `__repr__` of a time zone, and replay runs no code"
                )
            }
            (Term::Value(Value::BigInt(number)), _)
                if !is_final && number.bits() > render::MAX_DECIMAL_BITS =>
            {
                refuse!(Limit, "the integer has too many digits to be turned into text")
            }
            (Term::Value(value), _) => render::plain(&value, self.state.timeline().unicode()),
            (Term::Container(container), _) => self.container_text(&container, is_final)?,
            (view @ Term::View(..), _) => {
                format!("{}([{}])", self.type_name(&view)?, self.listed(&view, is_final)?)
            }
            (Term::Range(range), _) => range.repr(),
            (Term::Class(name), _) => format!("<class '{name}'>"),
            _ => refuse!(Unsupported, "the text of a {} is not supported", self.type_name(term)?),
        })
    }

    fn listed(&mut self, source: &Term, is_final: bool) -> Result<String> {
        let texts = self.items(source)?.into_iter().map(|item| self.text(&item, Repr, is_final));
        Ok(texts.collect::<Result<Vec<_>>>()?.join(", "))
    }

    fn container_text(&mut self, container: &Container, is_final: bool) -> Result<String> {
        container.require_whole()?;
        self.rests_on_order |= !is_final && container.has_unknown_order();
        let mut elements = Vec::new();
        for slot in container.occupied() {
            let parts = (slot..slot + container.stride())
                .map(|slot| self.text(&container.slot(slot), Repr, is_final));
            elements.push(parts.collect::<Result<Vec<_>>>()?.join(": "));
        }
        let (open, close) = container.brackets();
        Ok([open, &elements.join(", "), close].concat())
    }

    fn object_text(&mut self, id: ObjectId, how: ConversionFlag, is_final: bool) -> Result<String> {
        let (view, value) = (self.view(id)?, Value::Object(id));
        let (class, term) = (self.class_of(&view.object)?, Term::from(&value));
        let style = class.style();
        let (style, fields) = style.split_once(' ').unwrap_or((&style, ""));
        if how == Str {
            if self.inherits(&class, "enum.Enum")? {
                return self.member_text(&term, "__str__", is_final);
            }
            self.require_built_in(&class, &["__str__"])?;
            match (view.kind(), self.open(&term, &[])?) {
                (Kind::Scalar, text @ Term::Value(Value::Str(_))) => {
                    return self.text(&text, Str, is_final);
                }
                (Kind::Exception, _) => return self.message(&term, is_final),
                _ => {}
            }
        }
        let name = class.text(if style == "dataclass" { class::QUALNAME } else { class::NAME });
        match style {
            "dataclass" | "namedtuple" => {
                let mut shown = Vec::new();
                for field in fields.split_whitespace() {
                    let value = self.required_attribute(&term, field)?;
                    shown.push(format!("{field}={}", self.text(&value, Repr, is_final)?));
                }
                return Ok(format!("{name}({})", shown.join(", ")));
            }
            "enum.Enum" => {
                let (member, value) = (
                    self.required_attribute(&term, "_name_")?,
                    self.required_attribute(&term, "_value_")?,
                );
                return Ok(format!(
                    "<{name}.{}: {}>",
                    self.string(&member)?,
                    self.text(&value, Repr, is_final)?
                ));
            }
            _ => {}
        }
        match self.open(&term, &["__repr__"])? {
            opened
                if matches!(
                    style,
                    "list" | "tuple" | "dict" | "int" | "float" | "str" | "bytes"
                ) || matches!(&*name, "set" | "frozenset") =>
            {
                self.built_in_text(&opened, Repr, is_final)
            }
            _ if view.kind() == Kind::Exception
                && !self.inherits(&class, "BaseExceptionGroup")? =>
            {
                let arguments = self.required_attribute(&term, "args")?;
                Ok(format!("{name}({})", self.listed(&arguments, is_final)?))
            }
            _ if is_final || view.kind() == Kind::Class => self.state.render(&value, BRIEF),
            _ => refuse!(Unsupported, "the exact `repr` of a {name} is not known"),
        }
    }

    /// An enum member's `str`, or its `format` with no spec.
    pub(super) fn member_text(
        &mut self,
        member: &Term,
        method: &str,
        is_final: bool,
    ) -> Result<String> {
        let class = self.type_of(member)?;
        let Some(class) = self.as_class(&class)? else {
            refuse!(NotRecorded, "the member's class was not recorded")
        };
        // The enum module copies its own methods into a class, so only their names tell them apart.
        if let ClassLookup::Defined(_, binding) = self.search(&class, method)? {
            let function = self.state.render(&binding.value, BRIEF)?;
            if function.starts_with("<function ") && !function.starts_with("<function Enum.") {
                self.require_built_in(&class, &[method])?;
            }
        }
        if self.inherits(&class, "enum.Flag")? || class.dict().is_none() {
            refuse!(
                NeedsCode,
                "this needs `{}.{method}`, and replay runs no code",
                class.full_name()
            );
        }
        if method != "__str__" {
            return self.member_text(member, "__str__", is_final);
        }
        if self.inherits(&class, "enum.ReprEnum")? {
            let value = self.required_attribute(member, "_value_")?;
            return self.text(&value, Str, is_final);
        }
        let name = self.required_attribute(member, "_name_")?;
        Ok(format!("{}.{}", class.text(class::NAME), self.string(&name)?))
    }

    fn message(&mut self, exception: &Term, is_final: bool) -> Result<String> {
        let class = self.type_of(exception)?;
        let mut is = |name: &str| self.is_subclass(&class, &Term::Class(name.into()), "");
        for name in ["OSError", "SyntaxError", "UnicodeError", "ImportError", "BaseExceptionGroup"]
        {
            if is(name)? {
                refuse!(NeedsCode, "this needs `{name}.__str__`, and replay runs no code");
            }
        }
        let how = if is("KeyError")? { Repr } else { Str };
        let arguments = self.required_attribute(exception, "args")?;
        match &self.items(&arguments)?[..] {
            [] => Ok(String::new()),
            [only] => self.text(only, how, is_final),
            _ => self.text(&arguments, Repr, is_final),
        }
    }
}
