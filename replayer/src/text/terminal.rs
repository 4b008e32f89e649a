//! Keeps recorded text from driving the terminal that shows it.

use super::repr;

/// Whether a terminal would obey the character: a control code, or a change of text direction.
pub fn is_terminal_control(character: char) -> bool {
    character.is_control() || matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Recorded text on one line, with all that a terminal would obey written as Python escapes.
pub fn inert(text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    for character in text.chars() {
        if is_terminal_control(character) {
            repr::escape(&mut out, character.into());
        } else {
            out.push(character);
        }
    }
    out
}
