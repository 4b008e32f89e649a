//! Format specs, and `%` formatting.

use std::sync::LazyLock;

use num_traits::Signed;
use regex::{Captures, Regex};
use ttd_format::object::Kind;

use super::evaluator::Evaluator;
use super::numbers::Number;
use super::term::Term;
use crate::error::{Result, raise, refuse};
use crate::store::Value;
use crate::syntax::ConversionFlag;
use crate::text::repr;

const MAX_WIDTH: usize = 10_000;

static SPEC: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?s)^(?:(?<fill>.)?(?<align>[<>=^]))?(?<sign>[-+ ])?(?<z>z)?(?<alternate>#)?(?<zero>0)?(?<width>[0-9]+)?(?<group>[,_])?(?:\.(?<precision>[0-9]+))?(?<kind>.)?$";
    Regex::new(pattern).expect("the pattern is valid")
});
static PERCENT: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?s)%(?:\((?<key>[^()]*)\))?(?<flags>[-+ #0]*)(?<width>[0-9]+)?(?:\.(?<precision>[0-9]*))?(?<kind>.?)";
    Regex::new(pattern).expect("the pattern is valid")
});

#[derive(Default)]
struct Spec {
    fill: Option<char>,
    align: Option<char>,
    sign: Option<char>,
    /// `z`: a negative zero loses its sign.
    plain_zero: bool,
    alternate: bool,
    zero: bool,
    width: usize,
    group: Option<char>,
    precision: Option<usize>,
    kind: Option<char>,
}

fn size(parts: &Captures<'_>, name: &str) -> Result<Option<usize>> {
    let Some(digits) = parts.name(name) else { return Ok(None) };
    match format!("0{}", digits.as_str()).parse() {
        Ok(size @ ..=MAX_WIDTH) => Ok(Some(size)),
        _ => refuse!(Limit, "a {name} may be at most {MAX_WIDTH}"),
    }
}

pub(super) fn character(point: i64) -> Result<String> {
    match u32::try_from(point).ok().and_then(char::from_u32) {
        Some(character) => Ok(character.into()),
        None => refuse!(Unsupported, "{point} is a surrogate or no code point"),
    }
}

impl Spec {
    fn parse(text: &str) -> Result<Self> {
        let Some(parts) = SPEC.captures(text) else {
            raise!(ValueError, "invalid format specifier")
        };
        let part = |name| parts.name(name).and_then(|part| part.as_str().chars().next());
        Ok(Self {
            fill: part("fill"),
            align: part("align"),
            sign: part("sign"),
            plain_zero: part("z").is_some(),
            alternate: part("alternate").is_some(),
            zero: part("zero").is_some(),
            width: size(&parts, "width")?.unwrap_or(0),
            group: part("group"),
            precision: size(&parts, "precision")?,
            kind: part("kind"),
        })
    }

    fn fill(&self) -> char {
        self.fill.unwrap_or(if self.zero { '0' } else { ' ' })
    }

    fn pad(&self, prefix: &str, body: &str, default: char) -> String {
        let room = self.width.saturating_sub(prefix.len() + body.chars().count());
        let fill = |count| self.fill().to_string().repeat(count);
        match self.align.unwrap_or(default) {
            '<' => [prefix, body, &fill(room)].concat(),
            '>' => [&fill(room), prefix, body].concat(),
            '=' => [prefix, &fill(room), body].concat(),
            _ => [&fill(room / 2), prefix, body, &fill(room - room / 2)].concat(),
        }
    }

    fn text(&self, text: &str) -> Result<String> {
        let is_numeric = self.sign.or(self.group).is_some() || self.alternate || self.plain_zero;
        if is_numeric || self.align == Some('=') || self.kind.is_some_and(|kind| kind != 's') {
            raise!(ValueError, "invalid format specifier for a str");
        }
        Ok(self.pad(
            "",
            &String::from_iter(text.chars().take(self.precision.unwrap_or(usize::MAX))),
            '<',
        ))
    }

    /// Joins a sign, a radix's prefix, the digits that are grouped, and what follows them.
    fn assemble(&self, is_negative: bool, radix: &str, digits: &str, rest: &str) -> String {
        let sign = if is_negative { Some('-') } else { self.sign.filter(|&sign| sign != '-') };
        let prefix = String::from_iter(sign) + if self.alternate { radix } else { "" };
        let default = if self.zero { '=' } else { '>' };
        let Some(separator) = self.group.filter(|_| !digits.is_empty()) else {
            return self.pad(&prefix, &[digits, rest].concat(), default);
        };
        let pads_digits = self.fill() == '0' && self.align.unwrap_or(default) == '=';
        let wanted =
            if pads_digits { self.width.saturating_sub(prefix.len() + rest.len()) } else { 0 };
        let (size, mut backwards) = (if radix.is_empty() { 3 } else { 4 }, Vec::new());
        for (count, digit) in digits.chars().rev().chain(std::iter::repeat('0')).enumerate() {
            if count >= digits.len() && backwards.len() >= wanted {
                break;
            }
            backwards.extend((count > 0 && count % size == 0).then_some(separator));
            backwards.push(digit);
        }
        self.pad(&prefix, &(String::from_iter(backwards.iter().rev()) + rest), default)
    }

    fn number(&self, number: &Number) -> Result<String> {
        match (number, self.kind) {
            (_, Some('n')) => {
                refuse!(NotRecorded, "the format `n` depends on the locale, which was not recorded")
            }
            (_, Some('e' | 'E' | 'f' | 'F' | 'g' | 'G' | '%')) | (Number::Float(_), None) => {
                Ok(self.float(number.float()?))
            }
            (Number::Float(_), _) => raise!(ValueError, "invalid format specifier for a float"),
            _ if self.precision.is_some() || self.plain_zero => {
                raise!(ValueError, "invalid format specifier for an int")
            }
            _ => self.integer(number),
        }
    }

    fn integer(&self, number: &Number) -> Result<String> {
        let whole = number.whole()?;
        let (radix, prefix) = match (self.kind, self.group) {
            (None | Some('d'), _) => (10, ""),
            (Some('b'), None | Some('_')) => (2, "0b"),
            (Some('o'), None | Some('_')) => (8, "0o"),
            (Some('x'), None | Some('_')) => (16, "0x"),
            (Some('X'), None | Some('_')) => (16, "0X"),
            (Some('c'), None) if self.sign.is_none() && !self.alternate => {
                return Ok(self.assemble(
                    false,
                    "",
                    "",
                    &character(whole.try_into().unwrap_or(i64::MAX))?,
                ));
            }
            _ => raise!(ValueError, "invalid format specifier for an int"),
        };
        let digits =
            format!("{:0>1$}", whole.magnitude().to_str_radix(radix), self.precision.unwrap_or(0));
        Ok(self.assemble(
            whole.is_negative(),
            prefix,
            &if prefix == "0X" { digits.to_uppercase() } else { digits },
            "",
        ))
    }

    fn float(&self, number: f64) -> String {
        let size = number.abs() * if self.kind == Some('%') { 100.0 } else { 1.0 };
        let mut body = if size.is_finite() { self.finite(size) } else { repr::float(size) };
        let is_zero = body.parse() == Ok(0.0);
        if self.kind.is_some_and(char::is_uppercase) {
            body = body.to_uppercase();
        }
        body.extend(self.kind.filter(|&kind| kind == '%'));
        let is_negative =
            number.is_sign_negative() && !number.is_nan() && !(is_zero && self.plain_zero);
        let (digits, rest) =
            body.split_at(body.find(|it: char| !it.is_ascii_digit()).unwrap_or(body.len()));
        self.assemble(is_negative, "", digits, rest)
    }

    fn finite(&self, size: f64) -> String {
        let scientific = |places: usize| {
            let text = format!("{size:.places$e}");
            let (mantissa, exponent) = text.split_once('e').unwrap_or_default();
            (mantissa.to_owned(), exponent.parse::<i64>().ok())
        };
        let places = self.precision.unwrap_or(6);
        let (mut mantissa, exponent) = match self.kind.map(|kind| kind.to_ascii_lowercase()) {
            Some('e') => scientific(places),
            Some('f' | '%') => (format!("{size:.places$}"), None),
            None if self.precision.is_none() => {
                let text = repr::float(size);
                let (mantissa, exponent) = text.split_once('e').unwrap_or((&text, ""));
                (mantissa.into(), exponent.parse().ok())
            }
            kind => {
                let last = places.max(1) as i64 - 1;
                let (mut mantissa, mut exponent) = scientific(last as usize);
                // With no type, a fixed form must leave room for a digit after the point.
                if let Some(fixed) =
                    exponent.take_if(|it| (-4..=last - i64::from(kind.is_none())).contains(it))
                {
                    mantissa = format!("{size:.0$}", (last - fixed) as usize);
                }
                if !self.alternate && mantissa.contains('.') {
                    mantissa.truncate(mantissa.trim_end_matches('0').trim_end_matches('.').len());
                }
                if kind.is_none() && exponent.is_none() && !mantissa.contains('.') {
                    mantissa += ".0";
                }
                (mantissa, exponent)
            }
        };
        if self.alternate && !mantissa.contains('.') {
            mantissa.push('.');
        }
        mantissa + &exponent.map_or_default(|exponent| format!("e{exponent:+03}"))
    }
}

impl Evaluator<'_> {
    /// See [`Evaluator::text`] for `is_final`.
    pub(super) fn format(&mut self, term: &Term, spec: &str, is_final: bool) -> Result<String> {
        if let Some(id) = term.as_object() {
            let object = self.state.object(id)?;
            let class = self.class_of(&object)?;
            if self.inherits(&class, "enum.Enum")? {
                let text = self.member_text(term, "__format__", is_final)?;
                if !self.inherits(&class, "enum.ReprEnum")? {
                    return Spec::parse(spec)?.text(&text);
                }
                return self
                    .required_attribute(term, "_value_")
                    .and_then(|value| self.nested(|this| this.format(&value, spec, is_final)));
            }
            self.require_built_in(&class, &["__format__"])?;
        }
        if spec.is_empty() {
            return self.text(term, ConversionFlag::Str, is_final);
        }
        let text = match self.open(term, &["__format__"])? {
            text @ Term::Value(Value::Str(_)) => Spec::parse(spec)?.text(&self.string(&text)?)?,
            opened if let Some(number) = Number::of(&opened) => {
                Spec::parse(spec)?.number(&number)?
            }
            _ => raise!(
                TypeError,
                "unsupported format string passed to {}.__format__",
                self.type_name(term)?
            ),
        };
        self.spend_on_text(text.len())?;
        Ok(text)
    }

    pub(super) fn percent(&mut self, template: &str, operand: &Term) -> Result<String> {
        let (arguments, may_be_unused) = match self.open(operand, &[])? {
            Term::Container(tuple) if tuple.kind == Kind::Tuple => {
                (self.items(&Term::Container(tuple))?, false)
            }
            // Python takes whatever can be subscripted for a mapping.
            opened => (
                vec![operand.clone()],
                matches!(&*self.type_name(&opened)?, "dict" | "list" | "range" | "bytes"),
            ),
        };
        let (mut arguments, mut out, mut done) = (arguments.into_iter(), String::new(), 0);
        for parts in PERCENT.captures_iter(template) {
            out += &template[done..parts.get_match().start()];
            done = parts.get_match().end();
            if &parts[0] == "%%" {
                out.push('%');
                continue;
            }
            let argument = match (parts.name("key"), arguments.next()) {
                (Some(key), _) => self.subscript(operand, &key.as_str().into())?,
                (None, Some(argument)) => argument,
                (None, None) => raise!(TypeError, "not enough arguments for format string"),
            };
            let field = self.percent_field(&parts, &argument)?;
            self.spend_on_text(field.len())?;
            out += &field;
        }
        if arguments.next().is_some() && !may_be_unused {
            self.open(operand, &["__getitem__"])?;
            raise!(TypeError, "not all arguments converted during string formatting");
        }
        Ok(out + &template[done..])
    }

    fn percent_field(&mut self, parts: &Captures<'_>, argument: &Term) -> Result<String> {
        let has = |flag| parts["flags"].contains(flag);
        let mut spec = Spec {
            align: Some(if has('-') { '<' } else { '>' }),
            width: size(parts, "width")?.unwrap_or(0),
            precision: size(parts, "precision")?,
            ..Spec::default()
        };
        let kind = match parts["kind"].chars().next() {
            Some('s') => return spec.text(&self.text(argument, ConversionFlag::Str, false)?),
            Some('r') => return spec.text(&self.text(argument, ConversionFlag::Repr, false)?),
            Some('a') => return spec.text(&self.text(argument, ConversionFlag::Ascii, false)?),
            Some('i' | 'u') => 'd',
            Some(kind) if "doxXeEfFgG".contains(kind) => kind,
            _ => refuse!(
                Unsupported,
                "the conversion `{}` is not supported",
                crate::text::inert(&parts[0])
            ),
        };
        (spec.kind, spec.alternate, spec.sign) =
            (Some(kind), has('#'), ['+', ' '].into_iter().find(|&sign| has(sign)));
        if has('0') && !has('-') {
            (spec.zero, spec.align) = (true, None);
        }
        match Number::of(&self.open(argument, &["__index__", "__int__", "__float__"])?) {
            Some(number) if "eEfFgG".contains(kind) => spec.number(&number),
            Some(number) if kind == 'd' || !matches!(number, Number::Float(_)) => {
                spec.integer(&number)
            }
            _ => raise!(TypeError, "%{kind} does not take a '{}'", self.type_name(argument)?),
        }
    }
}
