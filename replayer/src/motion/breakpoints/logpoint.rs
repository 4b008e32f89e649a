//! The message of a breakpoint that logs in place of stopping.

use ttd_format::Step;

use crate::error::{Result, refuse};
use crate::eval::Expression;
use crate::render::annotation;
use crate::state::Frame;

/// Text with the fields of an f-string.
#[derive(Clone, Debug)]
pub struct LogMessage(Vec<Segment>);

#[derive(Clone, Debug)]
enum Segment {
    Character(char),
    Field(Expression),
}

/// What the logpoints that a move passed had to say, in the order of the move.
#[derive(Clone, Debug, Default)]
pub struct Log {
    pub entries: Vec<LogEntry>,
    /// There were more than [`Log::LIMIT`].
    pub cut: bool,
}

impl Log {
    pub const LIMIT: usize = 1000;
}

#[derive(Clone, Debug)]
pub struct LogEntry {
    pub step: Step,
    pub code: ttd_format::CodeId,
    pub line: Option<u32>,
    /// With marks, and with any control characters.
    pub text: String,
}

impl LogMessage {
    pub fn parse(mut text: &str) -> Result<Self> {
        let mut parts = Vec::new();
        while let Some(next) = text.chars().next() {
            let (part, length) = match next {
                '{' | '}' if text[1..].starts_with(next) => (Segment::Character(next), 2),
                '{' => field(text)?,
                _ => (Segment::Character(next), next.len_utf8()),
            };
            parts.push(part);
            text = &text[length..];
        }
        Ok(Self(parts))
    }

    /// A field that fails shows its error.
    pub(crate) fn entry(&self, frame: &Frame<'_>) -> Result<LogEntry> {
        let mut text = String::new();
        for part in &self.0 {
            match part {
                Segment::Character(character) => text.push(*character),
                Segment::Field(expression) => {
                    let shown = expression.evaluate(frame).and_then(|value| {
                        let (text, marks) = value.to_str(frame.state())?;
                        Ok(text + &annotation(marks))
                    });
                    text += &match shown {
                        Err(error) if error.is_about_question() => format!("<{error}>"),
                        shown => shown?,
                    };
                }
            }
        }
        Ok(LogEntry { step: frame.state().step(), code: frame.code.id, line: frame.line(), text })
    }
}

/// The field that starts `text`, and its length. It ends at the first brace that makes it whole.
fn field(text: &str) -> Result<(Segment, usize)> {
    const MOST_BRACES: usize = 32;
    let mut ends = text.match_indices('}').take(MOST_BRACES).map(|(at, _)| at + 1);
    let parse = |end| Some((Expression::parse(&format!("f\"{}\"", &text[..end])).ok()?, end));
    match ends.find_map(parse) {
        Some((expression, end)) => Ok((Segment::Field(expression), end)),
        None => refuse!(
            Invalid,
            "`{text}` does not start with an expression in braces; `{{{{` is a brace"
        ),
    }
}
