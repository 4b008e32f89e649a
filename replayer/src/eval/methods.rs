//! The methods of built-in types that change nothing.

use std::sync::Arc;

use ttd_format::object::Kind;

use super::builtins::{Keywords, is_among};
use super::evaluator::Evaluator;
use super::numbers::Number;
use super::term::{Container, NONE, Side, Term};
use super::text::utf8;
use crate::error::{Result, raise, refuse};
use crate::store::Value;
use crate::syntax::{Expr, Lambda, Operator};

/// Whether an opened value, or a built-in type, has a method that can be called here.
pub(super) fn exists(owner: &Term, name: &str) -> bool {
    let class = match owner {
        Term::Class(class) => class,
        Term::Container(container) => container.type_name(),
        Term::Value(Value::Str(_)) => "str",
        Term::Value(Value::Bytes(_)) => "bytes",
        Term::Value(Value::Float(_)) => "float",
        Term::Value(Value::Bool(_) | Value::Int(_) | Value::BigInt(_)) => "int",
        _ => return false,
    };
    let names = match class {
        "str" => super::strings::METHODS,
        "bytes" => "decode hex startswith endswith",
        "int" => "bit_length bit_count",
        "float" => "is_integer",
        "list" | "tuple" | "deque" => "count index",
        "dict" => "get keys values items",
        "set" | "frozenset" => {
            "union intersection difference symmetric_difference issubset issuperset isdisjoint"
        }
        _ => return false,
    };
    is_among(names, name)
}

impl Evaluator<'_> {
    pub(super) fn method(
        &mut self,
        owner: &Term,
        name: &str,
        arguments: &[Term],
        keywords: &mut Keywords<'_>,
    ) -> Result<Term> {
        let result = match (owner, name, arguments) {
            (Term::Class(class), _, [first, rest @ ..]) => {
                let opened = self.open(first, &[])?;
                if self.type_name(&opened)? != **class {
                    // These may derive from the class.
                    if let Term::Value(Value::Bool(_) | Value::Described(_)) = opened {
                        refuse!(Unsupported, "`{name}` is not supported with these arguments");
                    }
                    raise!(
                        TypeError,
                        "`{class}.{name}` does not apply to a '{}'",
                        self.type_name(first)?
                    );
                }
                Some(self.method(&opened, name, rest, keywords)?)
            }
            (Term::Container(set), ..) if matches!(set.kind, Kind::Set | Kind::FrozenSet) => {
                self.in_any_order(|this| this.container_method(set, name, arguments))?
            }
            (Term::Container(container), ..) => {
                self.container_method(container, name, arguments)?
            }
            (Term::Value(Value::Str(text)), ..) => {
                self.string_method(utf8(text)?, name, arguments, keywords)?
            }
            (Term::Value(Value::Bytes(bytes)), ..) => self.bytes_method(bytes, name, arguments)?,
            (Term::Value(Value::Float(number)), _, []) => Some((number.fract() == 0.0).into()),
            (_, _, []) if let Some(number) = Number::of(owner) => {
                let whole = number.whole()?;
                let count = if name == "bit_length" {
                    whole.bits()
                } else {
                    whole.magnitude().count_ones()
                };
                Some((count as usize).into())
            }
            _ => None,
        };
        match result {
            Some(result) => Ok(result),
            None => refuse!(Unsupported, "`{name}` is not supported with these arguments"),
        }
    }

    fn bytes_method(
        &mut self,
        bytes: &[u8],
        name: &str,
        arguments: &[Term],
    ) -> Result<Option<Term>> {
        self.spend_on_text(2 * bytes.len())?;
        let arguments =
            arguments.iter().map(|term| self.open(term, &[])).collect::<Result<Vec<_>>>()?;
        Ok(Some(match (name, &arguments[..]) {
            ("hex", []) => String::from_iter(bytes.iter().map(|byte| format!("{byte:02x}"))).into(),
            ("startswith", [Term::Value(Value::Bytes(start))]) => bytes.starts_with(start).into(),
            ("endswith", [Term::Value(Value::Bytes(end))]) => bytes.ends_with(end).into(),
            ("decode", encoding) if super::strings::is_utf8(encoding) => {
                match std::str::from_utf8(bytes) {
                    Ok(text) => text.into(),
                    Err(error) => raise!(UnicodeDecodeError, "{error}"),
                }
            }
            _ => return Ok(None),
        }))
    }

    fn container_method(
        &mut self,
        container: &Container,
        name: &str,
        arguments: &[Term],
    ) -> Result<Option<Term>> {
        let owner = Term::Container(container.clone());
        Ok(Some(match (name, arguments) {
            ("keys", []) => Term::View(Side::Keys, container.clone()),
            ("values", []) => Term::View(Side::Values, container.clone()),
            ("items", []) => Term::View(Side::Items, container.clone()),
            ("get", [key, default @ ..]) if default.len() < 2 => match self.find(container, key)? {
                Some(slot) => container.slot(slot + 1),
                None => default.first().cloned().unwrap_or(NONE),
            },
            ("most_common", [] | [_]) => {
                let body = Expr::Subscript(
                    Box::new(Expr::Name("pair".into())),
                    Box::new(Expr::Constant(Value::Int(1))),
                );
                let count = Term::Lambda(
                    Arc::new(Lambda { parameters: vec!["pair".into()], body }),
                    Default::default(),
                );
                let mut pairs =
                    self.sorted(&Term::View(Side::Items, container.clone()), &count, true)?;
                if let Some(limit) = arguments.first().filter(|limit| !limit.is_none()) {
                    pairs.truncate(self.index(limit)?.max(0) as usize);
                }
                Term::list(pairs)
            }
            ("count", [wanted]) => {
                let matches = self
                    .items(&owner)?
                    .into_iter()
                    .map(|item| self.same(&item, wanted).map(usize::from));
                matches.sum::<Result<usize>>()?.into()
            }
            ("index", [wanted]) => {
                let (items, mut index) = (self.iterate(&owner)?, 0_usize);
                while let Some(item) = items.next(self)? {
                    if self.same(&item, wanted)? {
                        return Ok(Some(index.into()));
                    }
                    index += 1;
                }
                raise!(ValueError, "the item is not in the {}", container.type_name())
            }
            ("issubset" | "issuperset" | "isdisjoint", [other]) => {
                let other = self.items(other).and_then(|items| self.hashed(Kind::Set, items))?;
                match name {
                    "issubset" => self.is_subset(&owner, &other)?,
                    "issuperset" => self.is_subset(&other, &owner)?,
                    _ => !self
                        .of_sets(&owner, Operator::BitAnd, &other)
                        .and_then(|both| self.truth(&both))?,
                }
                .into()
            }
            ("union" | "intersection" | "difference", [_, ..]) | ("symmetric_difference", [_]) => {
                let operator = match name {
                    "union" => Operator::BitOr,
                    "intersection" => Operator::BitAnd,
                    "difference" => Operator::Sub,
                    _ => Operator::BitXor,
                };
                arguments.iter().try_fold(owner, |set, other| {
                    self.items(other)
                        .and_then(|other| self.of_sets(&set, operator, &Term::list(other)))
                })?
            }
            _ => return Ok(None),
        }))
    }
}
