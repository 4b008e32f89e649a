//! What stands in a text where a secret was: `<redacted:N>`. Equal secrets have the same number.

use std::ops::Range;

const START: &str = "<redacted:";

pub fn numbered(number: usize) -> String {
    format!("{START}{number}>")
}

pub fn find_all(text: &[u8]) -> impl Iterator<Item = Range<usize>> {
    memchr::memchr_iter(b'<', text).filter_map(|start| {
        let rest = text[start..].strip_prefix(START.as_bytes())?;
        let digits = rest.iter().take_while(|byte| byte.is_ascii_digit()).count();
        (digits > 0 && rest.get(digits) == Some(&b'>'))
            .then_some(start..start + START.len() + digits + 1)
    })
}

pub fn is_in(text: &[u8]) -> bool {
    find_all(text).next().is_some()
}
