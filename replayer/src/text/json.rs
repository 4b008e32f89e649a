//! JSON that is safe to show in a terminal.

use std::io::{self, Write};

use serde::Serialize;
use serde_json::ser::{Formatter, Serializer};

use super::is_terminal_control;

/// Writes `value` on one line. Beyond what JSON requires, it escapes all that a terminal obeys.
pub fn write(out: &mut impl Write, value: &(impl Serialize + ?Sized)) -> io::Result<()> {
    Ok(value.serialize(&mut Serializer::with_formatter(out, Inert))?)
}

struct Inert;

impl Formatter for Inert {
    fn write_string_fragment<W: Write + ?Sized>(
        &mut self,
        out: &mut W,
        mut text: &str,
    ) -> io::Result<()> {
        while let Some((at, active)) =
            text.char_indices().find(|&(_, next)| is_terminal_control(next))
        {
            write!(out, "{}\\u{:04x}", &text[..at], u32::from(active))?;
            text = &text[at + active.len_utf8()..];
        }
        out.write_all(text.as_bytes())
    }
}
