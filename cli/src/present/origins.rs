//! The answer to `why`, and the underline of a failing expression, as text.

use std::ops::Range;

use ttd_replayer::analysis::why::Link;
use ttd_replayer::text::inert;
use unicode_width::UnicodeWidthStr;

use super::{Paths, spaced};

/// For each link its line, and another for its place if that is not the previous link's.
pub fn chain(paths: &Paths, links: &[Link]) -> Vec<(String, Option<String>)> {
    let mut shown = None;
    let lines = |link: &Link| {
        let indent = "  ".repeat(link.depth);
        let value = link.value.as_ref().map_or_default(|it| format!(" = {}", it.text));
        let number = format!("#{}", link.number);
        let line = format!("{number:<4}{indent}{}{value}: {}", link.expression, link.explanation);
        let here = Some((link.step, link.place.frame, link.place.line));
        let place = (std::mem::replace(&mut shown, here) != here).then(|| {
            let source = link.place.source.as_deref();
            let source = source.map_or_default(|text| format!(": {}", spaced(text.trim())));
            format!("      {indent}{} (step {}){source}", paths.place(&link.place), link.step)
        });
        (line, place)
    };
    links.iter().map(lines).collect()
}

/// Carets under some bytes of a source line that is listed after `margin` columns.
pub fn carets(text: &str, part: &Range<usize>, margin: usize) -> Option<String> {
    let width = |bytes: Range<usize>| Some(inert(&spaced(text.get(bytes)?)).width());
    Some(" ".repeat(margin + width(0..part.start)?) + &"^".repeat(width(part.clone())?))
}
