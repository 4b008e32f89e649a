//! Calls, and the built-in functions that neither change anything nor run the program's code.

use num_bigint::BigInt;
use num_traits::Signed;
use ttd_format::object::Kind;

use super::evaluator::Evaluator;
use super::iterate::Iter;
use super::numbers::Number;
use super::term::{NONE, Range, Term};
use super::text::utf8;
use crate::error::{Result, raise, refuse};
use crate::store::Value;
use crate::syntax::{CmpOp, ConversionFlag, Operator};
use crate::text::code_points;

const FUNCTIONS: &str = "abs all any ascii bin chr divmod format getattr hasattr hex isinstance \
    issubclass iter len max min next oct ord pow repr round sorted sum vars";
const CLASSES: &str = "bool bytearray bytes complex dict enumerate filter float frozenset int list \
    map object range reversed set str tuple type zip";
const EXCEPTIONS: &str = "BaseException Exception BaseExceptionGroup ExceptionGroup GeneratorExit \
    KeyboardInterrupt StopIteration StopAsyncIteration SystemExit Warning";
const ERRORS: &str = "Arithmetic Assertion Attribute BlockingIO BrokenPipe Buffer ChildProcess \
    Connection ConnectionAborted ConnectionRefused ConnectionReset EOF FileExists FileNotFound \
    FloatingPoint Import Indentation Index Interrupted IsADirectory Key Lookup Memory ModuleNotFound \
    Name NotADirectory NotImplemented OS Overflow Permission ProcessLookup Recursion Reference \
    Runtime Syntax System Timeout Type UnboundLocal Unicode UnicodeDecode UnicodeEncode Value \
    ZeroDivision";

pub(super) fn is_among(words: &str, word: &str) -> bool {
    words.split(' ').any(|listed| listed == word)
}

pub(super) fn is_exception(name: &str) -> bool {
    name.strip_suffix("Error")
        .map_or_else(|| is_among(EXCEPTIONS, name), |stem| is_among(ERRORS, stem))
}

pub(super) fn named(name: &str) -> Option<Term> {
    let function = FUNCTIONS.split(' ').find(|function| *function == name).map(Term::Function);
    function.or_else(|| {
        (is_among(CLASSES, name) || is_exception(name)).then(|| Term::Class(name.into()))
    })
}

/// The keyword arguments of a call that have not been used yet.
pub(super) struct Keywords<'k>(Vec<(&'k str, Term)>);

impl Keywords<'_> {
    pub fn take(&mut self, name: &str) -> Option<Term> {
        Some(self.0.remove(self.0.iter().position(|(given, _)| *given == name)?).1)
    }

    /// An argument that may be given by position or by name.
    pub fn or(&mut self, positional: Option<&Term>, name: &str) -> Option<Term> {
        positional.cloned().or_else(|| self.take(name))
    }

    pub fn rest(&mut self) -> impl Iterator<Item = Term> {
        self.0.drain(..).map(|(name, value)| Term::tuple(vec![name.into(), value]))
    }
}

impl Evaluator<'_> {
    pub(super) fn call(
        &mut self,
        function: &Term,
        arguments: Vec<Term>,
        keywords: Vec<(&str, Term)>,
    ) -> Result<Term> {
        let mut keywords = Keywords(keywords);
        let has_key = keywords.0.iter().any(|(name, _)| *name == "key");
        let callee = match function {
            Term::Value(Value::Foreign(_)) => function.clone(),
            _ => self.open(function, &[])?,
        };
        let result = match callee {
            Term::Function(name @ ("all" | "any" | "max" | "min" | "sorted" | "sum"))
                if !has_key =>
            {
                self.in_any_order(|this| this.function(name, &arguments, &mut keywords))?
            }
            Term::Class(name) if matches!(&*name, "set" | "frozenset") => {
                self.in_any_order(|this| this.construct(&name, &arguments, &mut keywords))?
            }
            Term::Function(name) => self.function(name, &arguments, &mut keywords)?,
            Term::Class(name) => self.construct(&name, &arguments, &mut keywords)?,
            Term::Method(owner, name) => self.method(&owner, &name, &arguments, &mut keywords)?,
            Term::Lambda(lambda, outer) if arguments.len() == lambda.parameters.len() => {
                let names = outer.inner();
                lambda
                    .parameters
                    .iter()
                    .zip(arguments)
                    .for_each(|(name, term)| names.set(name, term));
                self.evaluate(&lambda.body, &names)?
            }
            Term::Lambda(lambda, _) => {
                raise!(TypeError, "the lambda takes {} arguments", lambda.parameters.len())
            }
            Term::Value(value @ (Value::Object(_) | Value::Foreign(_))) => {
                refuse!(
                    NeedsCode,
                    "this would call {}, and replay runs no code",
                    self.state.render(&value, 60)?
                )
            }
            _ => raise!(TypeError, "'{}' object is not callable", self.type_name(function)?),
        };
        match keywords.0.first() {
            Some((name, _)) => {
                refuse!(Unsupported, "the keyword argument `{name}` is not supported here")
            }
            None => Ok(result),
        }
    }

    fn number(&mut self, term: &Term, methods: &[&str]) -> Result<Number> {
        match Number::of(&self.open(term, methods)?) {
            Some(number) => Ok(number),
            None => raise!(TypeError, "a number is needed, not '{}'", self.type_name(term)?),
        }
    }

    fn function(
        &mut self,
        name: &str,
        arguments: &[Term],
        keywords: &mut Keywords<'_>,
    ) -> Result<Term> {
        Ok(match (name, arguments) {
            ("len", [term]) => BigInt::from(self.length(term)?).into(),
            ("abs", [term]) => match self.number(term, &["__abs__"])? {
                Number::Float(number) => number.abs().into(),
                number => number.whole()?.abs().into(),
            },
            ("all" | "any", [source]) => {
                let (items, decisive) = (self.iterate(source)?, name == "any");
                while let Some(item) = items.next(self)? {
                    if self.truth(&item)? == decisive {
                        return Ok(decisive.into());
                    }
                }
                (!decisive).into()
            }
            ("repr", [term]) => self.text(term, ConversionFlag::Repr, false)?.into(),
            ("ascii", [term]) => self.text(term, ConversionFlag::Ascii, false)?.into(),
            ("format", [term]) => self.format(term, "", false)?.into(),
            ("format", [term, spec]) => {
                self.string(spec).and_then(|spec| self.format(term, &spec, false))?.into()
            }
            ("bin" | "oct" | "hex", [term]) => {
                self.index(term)?;
                let number = self.open(term, &[])?;
                self.format(
                    &number,
                    &format!("#{}", if name == "hex" { "x" } else { &name[..1] }),
                    false,
                )?
                .into()
            }
            ("chr", [term]) => self.index(term).and_then(super::format::character)?.into(),
            ("ord", [term]) => match self.open(term, &[])? {
                Term::Value(Value::Str(text)) if code_points(&text).count() == 1 => {
                    i64::from(code_points(&text).sum::<u32>()).into()
                }
                Term::Value(Value::Bytes(bytes)) if bytes.len() == 1 => i64::from(bytes[0]).into(),
                _ => raise!(TypeError, "ord() expected a character"),
            },
            ("divmod", [one, other]) => {
                self.number(one, &["__divmod__"]).and(self.number(other, &["__rdivmod__"]))?;
                Term::tuple(vec![
                    self.binary(one, Operator::FloorDiv, other)?,
                    self.binary(one, Operator::Mod, other)?,
                ])
            }
            ("pow", [base, exponent]) => self.binary(base, Operator::Pow, exponent)?,
            ("round", [term, rest @ ..]) if rest.len() < 2 => {
                let digits =
                    keywords.or(rest.first(), "ndigits").filter(|digits| !digits.is_none());
                let number = self.number(term, &["__round__"])?;
                number.round(digits.map(|digits| self.index(&digits)).transpose()?)?
            }
            ("getattr", [owner, name]) => {
                self.string(name).and_then(|name| self.required_attribute(owner, &name))?
            }
            ("getattr", [owner, name, default]) => self
                .string(name)
                .and_then(|name| self.attribute(owner, &name))?
                .0
                .unwrap_or_else(|| default.clone()),
            ("hasattr", [owner, name]) => {
                self.string(name).and_then(|name| self.attribute(owner, &name))?.0.is_some().into()
            }
            ("vars", [owner]) => self.vars(owner)?,
            ("isinstance", [term, wanted]) => self.is_instance(term, wanted)?.into(),
            ("issubclass", [class, wanted]) => {
                self.is_subclass(class, wanted, "__subclasscheck__")?.into()
            }
            ("iter", [source]) => Term::Iterator(self.iterate(source)?),
            ("next", [Term::Iterator(items), default @ ..]) if default.len() < 2 => {
                match items.next(self)?.or(default.first().cloned()) {
                    Some(item) => item,
                    None => raise!(StopIteration, "the iterator has no more items"),
                }
            }
            ("min" | "max", [_, ..]) => self.extreme(name, arguments, keywords)?,
            ("sorted", [source]) => {
                let reverse = self.truth(&keywords.take("reverse").unwrap_or(NONE))?;
                self.sorted(source, &keywords.take("key").unwrap_or(NONE), reverse)
                    .map(Term::list)?
            }
            ("sum", [source, rest @ ..]) if rest.len() < 2 => {
                self.sum(source, keywords.or(rest.first(), "start").unwrap_or(0_i64.into()))?
            }
            _ => refuse!(Unsupported, "`{name}` is not supported with these arguments"),
        })
    }

    fn keyed(&mut self, source: &Term, key: &Term) -> Result<Vec<(Term, Term)>> {
        let items = self.items(source)?.into_iter();
        items
            .map(|item| {
                Ok((
                    if key.is_none() {
                        item.clone()
                    } else {
                        self.call(key, vec![item.clone()], Vec::new())?
                    },
                    item,
                ))
            })
            .collect()
    }

    pub(super) fn sorted(&mut self, source: &Term, key: &Term, reverse: bool) -> Result<Vec<Term>> {
        // Reversing before and after keeps equal items in their order.
        let turn = |mut pairs: Vec<(Term, Term)>| {
            if reverse {
                pairs.reverse();
            }
            pairs
        };
        let pairs = turn(self.keyed(source, key)?);
        Ok(turn(self.sort(pairs)?).into_iter().map(|(_, item)| item).collect())
    }

    fn extreme(
        &mut self,
        name: &str,
        arguments: &[Term],
        keywords: &mut Keywords<'_>,
    ) -> Result<Term> {
        let (source, default) = match arguments {
            [source] => (source.clone(), keywords.take("default")),
            _ => (Term::tuple(arguments.into()), None),
        };
        let beats = if name == "min" { CmpOp::Lt } else { CmpOp::Gt };
        let mut best: Option<(Term, Term)> = None;
        for pair in self.keyed(&source, &keywords.take("key").unwrap_or(NONE))? {
            if best.as_ref().map_or(Ok(true), |best| self.compare(&pair.0, beats, &best.0))? {
                best = Some(pair);
            }
        }
        match best.map(|(_, item)| item).or(default) {
            Some(item) => Ok(item),
            None => raise!(ValueError, "{name}() iterable argument is empty"),
        }
    }

    /// From 3.12 on, Python carries the rounding error of a run of floats, by Neumaier's method.
    /// Its quick loops for ints and then for floats are each left for good at another type.
    fn sum(&mut self, source: &Term, mut total: Term) -> Result<Term> {
        if let Term::Value(Value::Str(_) | Value::Bytes(_)) = self.open(&total, &[])? {
            raise!(TypeError, "sum() can't sum strings; use join");
        }
        let python = &self.state.timeline().process().process.python;
        let minor: u32 = python.split('.').nth(1).and_then(|minor| minor.parse().ok()).unwrap_or(0);
        let (mut carries, mut error) = (minor >= 12, 0.0_f64);
        let settled = |total: Term, error: f64| match total {
            Term::Value(Value::Float(sum)) if error != 0.0 && error.is_finite() => {
                (sum + error).into()
            }
            _ => total,
        };
        for item in self.items(source)? {
            carries &= matches!(total, Term::Value(Value::Int(_) | Value::Float(_)));
            if let (true, Term::Value(Value::Float(sum))) = (carries, &total) {
                match (Number::of(&item), minor >= 14) {
                    (Some(number @ Number::Float(_)), _) | (Some(number), true) => {
                        let next = number.float()?;
                        let (large, small) =
                            if sum.abs() >= next.abs() { (*sum, next) } else { (next, *sum) };
                        error += (large - (sum + next)) + small;
                    }
                    (Some(Number::Small(_)), _) => {}
                    _ => (total, carries) = (settled(total, std::mem::take(&mut error)), false),
                }
            }
            total = self.binary(&total, Operator::Add, &item)?;
        }
        Ok(settled(total, error))
    }

    fn construct(
        &mut self,
        name: &str,
        arguments: &[Term],
        keywords: &mut Keywords<'_>,
    ) -> Result<Term> {
        let empty = Term::tuple(Vec::new());
        let source = arguments.first().unwrap_or(&empty);
        Ok(match (name, arguments) {
            ("type", [term]) => self.type_of(term)?,
            ("bool", [] | [_]) => self.truth(source)?.into(),
            ("str", []) => "".into(),
            ("str", [term]) => self.text(term, ConversionFlag::Str, false)?.into(),
            ("int", []) => 0_i64.into(),
            ("int", [term, rest @ ..]) if rest.len() < 2 => {
                match (
                    self.open(term, &["__int__", "__index__", "__trunc__"])?,
                    keywords.or(rest.first(), "base"),
                ) {
                    (Term::Value(Value::Str(text) | Value::Bytes(text)), base) => {
                        parse_int(utf8(&text)?, base.map_or(Ok(10), |base| self.index(&base))?)?
                            .into()
                    }
                    (_, Some(_)) => {
                        raise!(TypeError, "int() can't convert non-string with explicit base")
                    }
                    (opened, None) => self.number(&opened, &[])?.whole()?.into(),
                }
            }
            ("float", []) => 0.0.into(),
            ("float", [term]) => match self.open(term, &["__float__", "__index__"])? {
                Term::Value(Value::Str(text) | Value::Bytes(text)) => {
                    match digits(utf8(&text)?, 10)?.parse::<f64>() {
                        Ok(number) => number.into(),
                        Err(_) => raise!(ValueError, "could not convert string to float"),
                    }
                }
                opened => self.number(&opened, &[])?.float()?.into(),
            },
            ("list", [] | [_]) => Term::list(self.items(source)?),
            ("tuple", [] | [_]) => Term::tuple(self.items(source)?),
            ("set", [] | [_]) => {
                self.items(source).and_then(|items| self.hashed(Kind::Set, items))?
            }
            ("frozenset", [] | [_]) => {
                self.items(source).and_then(|items| self.hashed(Kind::FrozenSet, items))?
            }
            ("dict", [] | [_]) => {
                let mut pairs =
                    self.pairs_of_dict(source)?.map_or_else(|| self.items(source), Ok)?;
                pairs.extend(keywords.rest());
                self.hashed(Kind::Dict, pairs)?
            }
            ("range", [_] | [_, _] | [_, _, _]) => {
                let bounds =
                    arguments.iter().map(|bound| self.index(bound)).collect::<Result<Vec<_>>>()?;
                Term::Range(match bounds[..] {
                    _ if bounds.iter().any(|bound| bound.unsigned_abs() >= i64::MAX as u64) => {
                        refuse!(Limit, "a range must fit in 64 bits")
                    }
                    [_, _, 0] => raise!(ValueError, "range() arg 3 must not be zero"),
                    [start, stop, step] => Range { start, stop, step },
                    [start, stop] => Range { start, stop, step: 1 },
                    _ => Range { start: 0, stop: bounds[0], step: 1 },
                })
            }
            _ => Term::Iterator(self.adapter(name, arguments, keywords)?),
        })
    }

    fn adapter(
        &mut self,
        name: &str,
        arguments: &[Term],
        keywords: &mut Keywords<'_>,
    ) -> Result<Iter> {
        Ok(match (name, arguments) {
            ("reversed", [source]) => {
                let opened = self.open(source, &["__reversed__", "__len__", "__getitem__"])?;
                if matches!(&opened, Term::Iterator(_))
                    || matches!(&opened, Term::Container(set) if set.is_hashed() && set.kind != Kind::Dict)
                {
                    raise!(TypeError, "'{}' object is not reversible", self.type_name(source)?);
                }
                Iter::over(self.items(&opened)?.into_iter().rev())
            }
            ("enumerate", [source, rest @ ..]) if rest.len() < 2 => {
                let start = keywords.or(rest.first(), "start").unwrap_or(0_i64.into());
                self.index(&start)?;
                let (mut count, items) =
                    (self.number(&start, &[])?.whole()? - 1_u8, self.iterate(source)?);
                Iter::new("enumerate", move |this| {
                    count += 1;
                    let item = items.next(this)?;
                    this.uncertain |= this.rests_on_order;
                    Ok(item.map(|item| Term::tuple(vec![count.clone().into(), item])))
                })
            }
            ("zip", sources) | ("map", [_, sources @ ..])
                if name == "zip" || !sources.is_empty() =>
            {
                let function = arguments.first().filter(|_| name == "map").cloned();
                let sources = sources
                    .iter()
                    .map(|source| self.iterate(source))
                    .collect::<Result<Vec<_>>>()?;
                Iter::new(if name == "map" { "map" } else { "zip" }, move |this| {
                    let row = sources
                        .iter()
                        .map(|source| source.next(this))
                        .collect::<Result<Option<Vec<_>>>>()?;
                    this.uncertain |= this.rests_on_order && sources.len() > 1;
                    let finish = |row| match &function {
                        Some(function) => this.call(function, row, Vec::new()),
                        None => Ok(Term::tuple(row)),
                    };
                    row.filter(|row| !row.is_empty()).map(finish).transpose()
                })
            }
            ("filter", [test, source]) => {
                let (test, items) = (
                    if test.is_none() { Term::Class("bool".into()) } else { test.clone() },
                    self.iterate(source)?,
                );
                Iter::new("filter", move |this| {
                    while let Some(item) = items.next(this)? {
                        if this
                            .call(&test, vec![item.clone()], Vec::new())
                            .and_then(|verdict| this.truth(&verdict))?
                        {
                            return Ok(Some(item));
                        }
                    }
                    Ok(None)
                })
            }
            _ => refuse!(Unsupported, "`{name}` is not supported with these arguments"),
        })
    }
}

/// A numeral without the space around it or the underscores between its digits.
fn digits(text: &str, radix: u32) -> Result<String> {
    if text.chars().any(|character| !character.is_ascii() && character.is_numeric()) {
        refuse!(Unsupported, "only ASCII digits are supported");
    }
    let is_digit = |character: char| character.is_digit(radix);
    let is_between =
        |(at, _)| text[..at].ends_with(is_digit) && text[at + 1..].starts_with(is_digit);
    Ok(if text.match_indices('_').all(is_between) {
        text.trim().replace('_', "")
    } else {
        String::new()
    })
}

fn parse_int(text: &str, base: i64) -> Result<BigInt> {
    /// Python's own default limit.
    const MAX_DIGITS: usize = 4300;
    let Ok(radix @ 2..=36) = u32::try_from(base) else {
        refuse!(Invalid, "the base must be from 2 to 36")
    };
    let text = text.trim().to_lowercase();
    let unsigned = text.trim_prefix(['+', '-']);
    let prefix = [(2, "0b"), (8, "0o"), (16, "0x")].into_iter().find(|(known, _)| *known == radix);
    let bare = prefix.and_then(|(_, prefix)| unsigned.strip_prefix(prefix));
    let bare = bare.map_or(unsigned, |bare| bare.trim_prefix('_'));
    let numeral = digits(bare, radix)?;
    let is_valid =
        bare.starts_with(|first: char| first.is_digit(radix)) && numeral.len() <= MAX_DIGITS;
    match is_valid.then(|| BigInt::parse_bytes(numeral.as_bytes(), radix)).flatten() {
        Some(number) => Ok(if text.starts_with('-') { -number } else { number }),
        None => raise!(ValueError, "invalid literal for int() with base {radix}"),
    }
}
