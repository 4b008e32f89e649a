//! Python's `repr` of floats, strings and bytes.

use std::fmt::Write;

use super::code_points;
pub use super::printable::Unicode;

pub fn float(number: f64) -> String {
    if !number.is_finite() {
        return number.to_string().to_lowercase();
    }
    // Of two equally short and equally near candidates Rust takes the larger, Python the even.
    let shortest = format!("{:e}", number.abs());
    let precision = shortest.find('e').unwrap_or(0).saturating_sub(2);
    let nearest = format!("{:.precision$e}", number.abs());
    let scientific = if nearest.parse() == Ok(number.abs()) { nearest } else { shortest };
    let (mantissa, exponent) = scientific.split_once('e').unwrap_or_default();
    let exponent: i32 = exponent.parse().unwrap_or_default();
    let digits = mantissa.replace('.', "");
    let sign = if number.is_sign_negative() { "-" } else { "" };
    let shift = exponent.unsigned_abs() as usize;
    match exponent {
        -4..0 => format!("{sign}0.{}{digits}", "0".repeat(shift - 1)),
        0..16 if digits.len() <= shift + 1 => format!("{sign}{digits:0<0$}.0", shift + 1),
        0..16 => format!("{sign}{}.{}", &digits[..=shift], &digits[shift + 1..]),
        _ => format!("{sign}{mantissa}e{exponent:+03}"),
    }
}

pub fn str(text: &[u8], unicode: Unicode) -> String {
    quoted("", text, code_points(text), |character| unicode.is_printable(character))
}

pub fn bytes(bytes: &[u8]) -> String {
    let points = bytes.iter().map(|&byte| byte.into());
    quoted("b", bytes, points, |character| matches!(character, ' '..='~'))
}

/// What stands between the brackets of `bytearray(…)`, which escapes `'` inside either quote.
pub fn bytearray_content(content: &[u8]) -> String {
    let text = bytes(content);
    if text.starts_with("b\"") { text.replace('\'', "\\'") } else { text }
}

fn quoted(
    prefix: &str,
    text: &[u8],
    points: impl Iterator<Item = u32>,
    is_printable: impl Fn(char) -> bool,
) -> String {
    let quote = if text.contains(&b'\'') && !text.contains(&b'"') { '"' } else { '\'' };
    let mut out = String::with_capacity(text.len() + 3);
    out.push_str(prefix);
    out.push(quote);
    for point in points {
        match char::from_u32(point) {
            Some(special) if special == quote || special == '\\' => out.extend(['\\', special]),
            Some(plain) if is_printable(plain) => out.push(plain),
            _ => escape(&mut out, point),
        }
    }
    out.push(quote);
    out
}

/// Appends a code point as a Python escape sequence.
pub fn escape(out: &mut String, point: u32) {
    // Writing to a string cannot fail.
    let _ = match point {
        0x09 => write!(out, "\\t"),
        0x0a => write!(out, "\\n"),
        0x0d => write!(out, "\\r"),
        ..0x100 => write!(out, "\\x{point:02x}"),
        0x100..0x10000 => write!(out, "\\u{point:04x}"),
        _ => write!(out, "\\U{point:08x}"),
    };
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn floats_read_as_in_python() {
        let texts = "0.0 -0.0 1.0 0.1 -123.456 100.0 0.0001 1e-05 1.5e-07 1000000000000000.0 1e+16 \
            5e-324 1.7976931348623157e+308 2.9802322387695312e-08 1e+23 inf -inf nan";
        for text in texts.split(' ') {
            assert_eq!(float(text.parse().unwrap()), text);
        }
    }

    #[test]
    fn strings_read_as_in_python() {
        let unicode = Unicode::of_python("3.13.1");
        assert_eq!(str(b"it's", unicode), r#""it's""#);
        assert_eq!(str(b"'\"\\\n\x1b\x7f", unicode), r#"'\'"\\\n\x1b\x7f'"#);
        assert_eq!(str(b"\xed\xa0\x80", unicode), r"'\ud800'");
        assert_eq!(str("\u{301}é\u{a0}\u{202e}".as_bytes(), unicode), "'\u{301}é\\xa0\\u202e'");
        assert_eq!(bytes(b"a\xff'"), r#"b"a\xff'""#);
    }

    #[test]
    fn marks_that_combine_are_printed() {
        for text in ["हिन्दी", "ภาษาไทยที่", "❤\u{fe0f}", "ｶﾞ"]
        {
            assert_eq!(str(text.as_bytes(), Unicode::of_python("3.11.2")), format!("'{text}'"));
        }
    }

    #[test]
    fn a_character_newer_than_the_interpreter_is_escaped() {
        let shaking_face = "\u{1fae8}".as_bytes();
        assert_eq!(str(shaking_face, Unicode::of_python("3.11.2")), r"'\U0001fae8'");
        for python in ["3.12.1", "3.13.0", "3.14.0", "3.15.0"] {
            assert_eq!(str(shaking_face, Unicode::of_python(python)), "'\u{1fae8}'");
        }
    }
}
