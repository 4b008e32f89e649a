//! A line of source, coloured, with its margin and the values that it set.

use std::collections::BTreeSet;

use ttd_replayer::Scene;

use super::lists::Item;
use super::theme::{self, span};

pub fn item(scene: &Scene, row: usize) -> Item {
    let (line, number) = (&scene.source[row], row as u32 + 1);
    let is_current = scene.place.line == Some(number);
    let base = if is_current { theme::STRONG } else { theme::PLAIN };
    let failing = scene.failing.get(&number).cloned().unwrap_or_default();

    let ranges = line.tokens.iter().map(|token| &token.0).chain([&failing]);
    let cuts = ranges.flat_map(|range| [range.start, range.end]).chain([0, line.text.len()]);
    let cuts =
        Vec::from_iter(BTreeSet::from_iter(cuts.filter(|&cut| line.text.is_char_boundary(cut))));
    let mut spans = Vec::from_iter(cuts.windows(2).map(|cut| {
        let token = line.tokens.get(line.tokens.partition_point(|token| token.0.end <= cut[0]));
        let style = match token.filter(|token| token.0.start <= cut[0]) {
            _ if failing.contains(&cut[0]) => theme::FAILING,
            Some(&(_, class)) => base.patch(theme::token(class)),
            None => base,
        };
        span(&line.text[cut[0]..cut[1]], style)
    }));
    if let Some(values) = scene.values.get(&number).filter(|values| !values.is_empty()) {
        spans.push(span(format!("  ◂ {}", values.join(", ")), theme::VALUE));
    }

    let digits = scene.source.len().to_string().len();
    let margin = vec![
        span(if scene.breakpoints.contains(&number) { "●" } else { " " }, theme::ERROR),
        span(format!("{number:>digits$}"), if is_current { theme::ACCENT } else { theme::FAINT }),
        span(if is_current { " ▶ " } else { "   " }, theme::ACCENT),
    ];
    Item { margin: margin.into(), line: spans.into(), ..Item::default() }
}

/// How many columns to scroll so that the failing part of the current line is in view.
pub fn pan_to_failure(scene: &Scene, width: u16) -> usize {
    let columns = || {
        let number = scene.place.line?;
        let (part, row) = (scene.failing.get(&number)?, number as usize - 1);
        let column = |end| span(&scene.source[row].text[..end], theme::PLAIN).width();
        let room = usize::from(width).saturating_sub(item(scene, row).margin.width() + 1);
        (column(part.start) + 8 > room)
            .then(|| column(part.end).saturating_sub(room).min(column(part.start)))
    };
    columns().unwrap_or(0)
}
