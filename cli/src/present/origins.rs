//! The answer to `why`, and the underline of a failing expression, as text.

use std::ops::Range;

use ttd_replayer::analysis::why::Link;
use ttd_replayer::text::inert;
use unicode_width::UnicodeWidthStr;

use super::{Paths, spaced};

pub fn chain(paths: &Paths, links: &[Link]) -> Vec<String> {
    let mut lines = Vec::new();
    let mut shown = None;
    for link in links {
        let indent = "  ".repeat(link.depth);
        let value = link.value.as_ref().map(|it| format!(" = {}", it.text)).unwrap_or_default();
        let number = format!("#{}", link.number);
        lines.push(format!("{number:<4}{indent}{}{value}: {}", link.expression, link.explanation));
        let here = Some((link.step, link.place.frame, link.place.line));
        if std::mem::replace(&mut shown, here) != here {
            let source = link.place.source.as_deref().map(|text| spaced(text.trim()));
            let source = source.map(|text| format!(": {text}")).unwrap_or_default();
            let place = paths.place(&link.place);
            lines.push(format!("      {indent}{place} (step {}){source}", link.step));
        }
    }
    lines
}

/// Carets under some bytes of a source line that is listed after `margin` columns.
pub fn carets(text: &str, part: &Range<usize>, margin: usize) -> Option<String> {
    let width = |bytes: Range<usize>| Some(inert(&spaced(text.get(bytes)?)).width());
    Some(" ".repeat(margin + width(0..part.start)?) + &"^".repeat(width(part.clone())?))
}
