//! Two values as text, cut to where they differ.

use std::collections::VecDeque;

use super::values::{Difference, DifferenceKind};
use crate::analysis::why::leads::Held;
use crate::error::Result;
use crate::render::{annotation, plain};
use crate::state::View;
use crate::store::Value;
use crate::text::characters;
use crate::text::repr::Unicode;
use crate::tools::diff::align::both;

/// The characters given to a value.
pub const WIDTH: usize = 72;
/// How many of those come before the first that differs.
const LEAD_IN: usize = 24;

/// Each value, or the path to its differing part and that part.
pub fn differing(held: [&Held; 2], difference: &Difference) -> Result<[String; 2]> {
    let views =
        both(|side| difference.parts[side].as_ref().map(|it| held[side].1.view(it)).transpose())?;
    let wholes = both(|side| held[side].1.rendering(&held[side].0, WIDTH))?;
    both(|side| {
        let state = &held[side].1;
        let mut is_abridged = false;
        let mut text = match (&views[side], &views[1 - side], &difference.parts[side]) {
            (Some(View::Plain(ours, marks)), Some(View::Plain(theirs, _)), _) => {
                around(ours, theirs, state.timeline().unicode()) + &annotation(*marks)
            }
            (.., Some(part)) => {
                let rendering = state.rendering(part, WIDTH)?;
                is_abridged = rendering.is_abridged;
                rendering.text
            }
            (.., None) => "missing".into(),
        };
        match &difference.kind {
            DifferenceKind::Members(lone) => {
                text.extend(lone[side].iter().map(|it| format!(", with {it}")))
            }
            DifferenceKind::KeyOrder(keys) if is_abridged => {
                text += &format!(", with {} earlier", state.render(&keys[side], WIDTH)?);
            }
            _ => {}
        }
        if difference.paths[side].is_empty() {
            return Ok(text);
        }
        let path = difference.paths[side].iter().map(|part| part.spelled(state));
        let path = path.collect::<Result<String>>()?;
        let is_cut = wholes.iter().any(|whole| whole.is_abridged);
        Ok(if is_cut { format!("at {path}: {text}") } else { wholes[side].text.clone() })
    })
}

/// A plain value. Of a long text, the stretch in which it first differs from the other.
pub fn around(ours: &Value, theirs: &Value, unicode: Unicode) -> String {
    let is_long = |text: &[u8], other: &[u8]| text.len().max(other.len()) > WIDTH;
    let (shown, skipped, is_cut) = match (ours, theirs) {
        (Value::Str(text), Value::Str(other)) if is_long(text, other) => {
            let (kept, skipped, is_cut) = window(characters(text), characters(other));
            (plain(&Value::Str(kept.into()), unicode), skipped, is_cut)
        }
        (Value::Bytes(text), Value::Bytes(other)) if is_long(text, other) => {
            let (kept, skipped, is_cut) = window(text.chunks(1), other.chunks(1));
            (plain(&Value::Bytes(kept.into()), unicode), skipped, is_cut)
        }
        _ => {
            let [text, other] = [ours, theirs].map(|value| plain(value, unicode));
            if !is_long(text.as_bytes(), &[])
                || matches!(ours, Value::Str(_)) && text.len() < 2 * WIDTH
            {
                return text;
            }
            let (kept, skipped, is_cut) =
                window(characters(text.as_bytes()), characters(other.as_bytes()));
            (String::from_utf8_lossy(&kept).into(), skipped, is_cut)
        }
    };
    let end = if is_cut { "..." } else { "" };
    match skipped {
        0 => format!("{shown}{end}"),
        _ => format!("...{shown}{end} (from index {skipped})"),
    }
}

/// The units to show, how many come before them, and whether any come after.
fn window<'a>(
    ours: impl Iterator<Item = &'a [u8]>,
    mut theirs: impl Iterator<Item = &'a [u8]>,
) -> (Vec<u8>, usize, bool) {
    let (mut kept, mut skipped, mut is_shared) = (VecDeque::new(), 0, true);
    let mut is_cut = false;
    for unit in ours {
        is_shared = is_shared && theirs.next() == Some(unit);
        if is_shared && kept.len() == LEAD_IN {
            (_, skipped) = (kept.pop_front(), skipped + 1);
        } else if kept.len() == WIDTH {
            is_cut = true;
            break;
        }
        kept.push_back(unit);
    }
    (kept.into_iter().flatten().copied().collect(), skipped, is_cut)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(ours: &str, theirs: &str) -> String {
        let [ours, theirs] = [ours, theirs].map(|text| Value::Str(text.as_bytes().into()));
        around(&ours, &theirs, Unicode::of_python("3.13.0"))
    }

    #[test]
    fn a_short_text_is_whole() {
        assert_eq!(shown("abc", "abd"), "'abc'");
    }

    #[test]
    fn a_long_text_starts_just_before_its_first_difference() {
        let text = |middle| format!("{}{middle}{}", "é".repeat(100), "z".repeat(100));
        let kept = format!("{}X{}", "é".repeat(LEAD_IN), "z".repeat(WIDTH - LEAD_IN - 1));
        assert_eq!(shown(&text('X'), &text('Y')), format!("...'{kept}'... (from index 76)"));
    }

    #[test]
    fn a_text_that_the_other_goes_on_from_shows_its_end() {
        let (short, long) = ("a".repeat(50), "a".repeat(200));
        assert_eq!(shown(&short, &long), format!("...'{}' (from index 26)", "a".repeat(LEAD_IN)));
    }
}
