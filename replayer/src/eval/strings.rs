//! The methods of `str`.

use ttd_format::object::Kind;

use super::builtins::Keywords;
use super::evaluator::Evaluator;
use super::term::{NONE, Term};
use super::text::utf8;
use crate::error::{Result, raise, refuse};
use crate::store::Value;

pub(super) const METHODS: &str = "capitalize casefold center count encode endswith find index isalnum \
    isalpha isascii isdecimal isdigit islower isnumeric isspace isupper join ljust lower lstrip \
    partition removeprefix removesuffix replace rfind rindex rjust rpartition rsplit rstrip split \
    splitlines startswith strip title upper zfill";

fn is_space(character: char) -> bool {
    character.is_whitespace() || matches!(character, '\x1c'..='\x1f')
}

/// Whether these arguments of `encode` or `decode` ask for the default.
pub(super) fn is_utf8(arguments: &[Term]) -> bool {
    match arguments {
        [Term::Value(Value::Str(name))] => {
            matches!(&*name.to_ascii_lowercase(), b"utf-8" | b"utf8")
        }
        _ => arguments.is_empty(),
    }
}

impl Evaluator<'_> {
    pub(super) fn string(&mut self, term: &Term) -> Result<String> {
        match self.open(term, &[])? {
            Term::Value(Value::Str(text)) => {
                self.spend_on_text(text.len())?;
                utf8(&text).map(Into::into)
            }
            _ => raise!(TypeError, "a str is needed, not '{}'", self.type_name(term)?),
        }
    }

    pub(super) fn string_method(
        &mut self,
        text: &str,
        name: &str,
        arguments: &[Term],
        keywords: &mut Keywords<'_>,
    ) -> Result<Option<Term>> {
        self.spend_on_text(text.len())?;
        Ok(Some(match (name, arguments) {
            ("encode", _) if is_utf8(arguments) => Value::Bytes(text.as_bytes().into()).into(),
            ("strip" | "lstrip" | "rstrip", [] | [_]) => {
                let set = arguments
                    .first()
                    .filter(|set| !set.is_none())
                    .map(|set| self.string(set))
                    .transpose()?;
                let strips = |character| {
                    set.as_ref().map_or(is_space(character), |set| set.contains(character))
                };
                let text = if name == "rstrip" { text } else { text.trim_start_matches(strips) };
                if name == "lstrip" { text } else { text.trim_end_matches(strips) }.into()
            }
            ("split" | "rsplit", [] | [_] | [_, _]) => {
                let separator = keywords.or(arguments.first(), "sep").filter(|it| !it.is_none());
                let separator = separator.map(|separator| self.string(&separator)).transpose()?;
                let limit = self.limit(keywords.or(arguments.get(1), "maxsplit").as_ref())?;
                self.pieces(split(text, separator.as_deref(), limit, name == "rsplit")?)?
            }
            ("splitlines", []) => {
                let is_break = |it| matches!(it, '\n'..='\r' | '\x1c'..='\x1e' | '\u{85}' | '\u{2028}' | '\u{2029}');
                self.pieces(text.replace("\r\n", "\n").split_terminator(is_break).collect())?
            }
            ("join", [source]) => {
                let parts = self
                    .items(source)?
                    .iter()
                    .map(|part| self.string(part))
                    .collect::<Result<Vec<_>>>()?;
                self.spend_on_text(text.len().saturating_mul(parts.len()))?;
                parts.join(text).into()
            }
            ("replace", [old, new, rest @ ..]) if rest.len() < 2 => {
                let (old, new, limit) =
                    (self.string(old)?, self.string(new)?, self.limit(rest.first())?);
                self.spend_on_text(text.matches(&old).count().saturating_mul(new.len()))?;
                text.replacen(&old, &new, limit).into()
            }
            ("removeprefix", [start]) => text.trim_prefix(&self.string(start)?).into(),
            ("removesuffix", [end]) => text.trim_suffix(&self.string(end)?).into(),
            ("partition" | "rpartition", [separator]) => {
                let separator = &*self.string(separator)?;
                let parts =
                    match (&split(text, Some(separator), 1, name == "rpartition")?[..], name) {
                        (&[before, after], _) => [before, separator, after],
                        (_, "partition") => [text, "", ""],
                        _ => ["", "", text],
                    };
                Term::tuple(parts.map(Term::from).into())
            }
            ("zfill", [width]) | ("ljust" | "rjust" | "center", [width] | [width, _]) => {
                let width = self.index(width)?.max(0) as usize;
                let fill = arguments.get(1).map_or(Ok(" ".into()), |fill| self.string(fill))?;
                if fill.chars().count() != 1 {
                    raise!(TypeError, "the fill character must be exactly one character long");
                }
                self.spend_on_text(width)?;
                let room = width.saturating_sub(text.chars().count());
                let pad =
                    |before| [&fill.repeat(before), text, &fill.repeat(room - before)].concat();
                let (sign, digits) = text.split_at(text.starts_with(['+', '-']).into());
                match name {
                    "zfill" => [sign, &"0".repeat(room), digits].concat(),
                    "ljust" => pad(0),
                    "rjust" => pad(room),
                    _ => pad(room / 2 + (room & width & 1)),
                }
                .into()
            }
            (
                "startswith" | "endswith" | "find" | "rfind" | "index" | "rindex" | "count",
                [part, bounds @ ..],
            ) if bounds.len() < 3 => self.search_text(text, name, part, bounds)?,
            (_, []) => return of_case(text, name),
            _ => return Ok(None),
        }))
    }

    fn limit(&mut self, count: Option<&Term>) -> Result<usize> {
        Ok(count.map_or(Ok(-1), |count| self.index(count))?.try_into().unwrap_or(usize::MAX))
    }

    fn pieces(&mut self, pieces: Vec<&str>) -> Result<Term> {
        self.spend(pieces.len() as u64)?;
        Ok(Term::list(pieces.into_iter().map(Term::from).collect()))
    }

    fn search_text(
        &mut self,
        text: &str,
        name: &str,
        part: &Term,
        bounds: &[Term],
    ) -> Result<Term> {
        let bound = |index| bounds.get(index).cloned().unwrap_or(NONE);
        let length = text.chars().count();
        // One past the end stays so, since nothing is found there, not even ''.
        let is_past = !bound(0).is_none() && self.index(&bound(0))? > length as i64;
        let range = self.indices(&[bound(0), bound(1), NONE], length as u64)?;
        let offset =
            |index| text.char_indices().nth(index as usize).map_or(text.len(), |(at, _)| at);
        let within = text.get(offset(range.start)..offset(range.stop)).filter(|_| !is_past);
        if name.ends_with("with") {
            let options = match self.open(part, &[])? {
                Term::Container(options) if options.kind == Kind::Tuple => self.items(part)?,
                _ => vec![part.clone()],
            };
            for option in options {
                let option = self.string(&option)?;
                if within.is_some_and(|text| {
                    if name == "endswith" {
                        text.ends_with(&option)
                    } else {
                        text.starts_with(&option)
                    }
                }) {
                    return Ok(true.into());
                }
            }
            return Ok(false.into());
        }
        let part = self.string(part)?;
        if name == "count" {
            return Ok(within.map_or(0, |text| text.matches(&part).count()).into());
        }
        let found = within.and_then(|text| {
            Some(
                &text[..if name.starts_with('r') { text.rfind(&part)? } else { text.find(&part)? }],
            )
        });
        match found {
            Some(before) => Ok((range.start + before.chars().count() as i64).into()),
            None if name.ends_with("find") => Ok((-1_i64).into()),
            None => raise!(ValueError, "substring not found"),
        }
    }
}

fn split<'t>(
    text: &'t str,
    separator: Option<&str>,
    limit: usize,
    from_end: bool,
) -> Result<Vec<&'t str>> {
    let mut pieces = match separator {
        Some("") => raise!(ValueError, "empty separator"),
        Some(separator) if from_end => text.rsplitn(limit.saturating_add(1), separator).collect(),
        Some(separator) => text.splitn(limit.saturating_add(1), separator).collect(),
        None => {
            let (mut pieces, mut rest) = (Vec::new(), text);
            loop {
                rest = if from_end {
                    rest.trim_end_matches(is_space)
                } else {
                    rest.trim_start_matches(is_space)
                };
                let cut = if from_end {
                    rest.rsplit_once(is_space).map(|(rest, piece)| (piece, rest))
                } else {
                    rest.split_once(is_space)
                };
                let Some((piece, after)) = cut.filter(|_| pieces.len() < limit) else { break };
                pieces.push(piece);
                rest = after;
            }
            pieces.extend(Some(rest).filter(|rest| !rest.is_empty()));
            pieces
        }
    };
    if from_end {
        pieces.reverse();
    }
    Ok(pieces)
}

/// The methods that take no arguments and rest on the classes of characters.
fn of_case(text: &str, name: &str) -> Result<Option<Term>> {
    let all = |test: fn(char) -> bool| Term::from(!text.is_empty() && text.chars().all(test));
    Ok(Some(match name {
        "lower" => text.to_lowercase().into(),
        "upper" => text.to_uppercase().into(),
        "isascii" => text.is_ascii().into(),
        "isspace" => all(is_space),
        // Beyond ASCII, Rust's tables do not draw the same lines as Python's.
        _ if !text.is_ascii() => {
            refuse!(Unsupported, "`str.{name}` is supported only for ASCII text")
        }
        "casefold" => text.to_lowercase().into(),
        "isalpha" => all(char::is_alphabetic),
        "isalnum" => all(char::is_alphanumeric),
        "isdigit" | "isdecimal" | "isnumeric" => all(char::is_numeric),
        "islower" => {
            (text.contains(char::is_lowercase) && !text.contains(char::is_uppercase)).into()
        }
        "isupper" => {
            (text.contains(char::is_uppercase) && !text.contains(char::is_lowercase)).into()
        }
        "capitalize" | "title" => {
            let starts = |at: usize| {
                at == 0 || name == "title" && !text[..at].ends_with(char::is_alphabetic)
            };
            let cased = |(at, it): (usize, char)| {
                if starts(at) { it.to_ascii_uppercase() } else { it.to_ascii_lowercase() }
            };
            String::from_iter(text.char_indices().map(cased)).into()
        }
        _ => return Ok(None),
    }))
}
