//! Redacts a source file. Lines keep their numbers, and the columns in its codes move with the
//! text, so that they stay right and do not tell a secret's length.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;
use ttd_format::meta::Code;

use crate::cut::{Edit, apply};
use crate::python::Literals;

pub struct Source<'a> {
    pub redacted: String,
    edits: Vec<Edit>,
    /// Where each edit's label starts in the redacted text.
    label_starts: Vec<usize>,
    /// In the original, and in the redacted text.
    line_starts: Vec<(usize, usize)>,
    /// For each text that was cut, the line and the edit of each place, in order.
    places: FxHashMap<&'a [u8], Vec<(u32, usize)>>,
}

fn line_starts(text: &[u8]) -> impl Iterator<Item = usize> {
    [0].into_iter().chain(memchr::memchr_iter(b'\n', text).map(|at| at + 1))
}

impl<'a> Source<'a> {
    pub fn new(text: &'a str, mut edits: Vec<Edit>) -> Self {
        let text = text.as_bytes();
        for edit in &mut edits {
            let breaks = memchr::memchr_iter(b'\n', &text[edit.range.clone()]);
            edit.label.extend(breaks.map(|_| '\n'));
        }
        let redacted = apply(text, &edits);
        let line_starts = Vec::from_iter(line_starts(text).zip(line_starts(&redacted)));
        let (mut label_starts, mut places) = (Vec::new(), FxHashMap::<_, Vec<_>>::default());
        let (mut old_end, mut new_end) = (0, 0);
        for (index, Edit { range, label }) in edits.iter().enumerate() {
            label_starts.push(new_end + range.start - old_end);
            (old_end, new_end) = (range.end, label_starts[index] + label.len());
            let line = line_starts.partition_point(|start| start.0 <= range.start) as u32;
            places.entry(&text[range.clone()]).or_default().push((line, index));
        }
        let redacted = String::from_utf8_lossy_owned(redacted);
        Self { redacted, edits, label_starts, line_starts, places }
    }

    /// Moves a code's columns, and hides the constants that were cut from its lines.
    pub fn adjust(&self, code: &mut Code) {
        if self.edits.is_empty() {
            return;
        }
        let mut lines = BTreeSet::new();
        for span in &mut code.spans {
            let position = &mut span.position;
            lines.extend(position.line);
            position.column = self.column(position.line, position.column).or(position.column);
            position.end_column =
                self.column(position.end_line, position.end_column).or(position.end_column);
        }
        for constant in &mut code.constants {
            let strings = Literals::of(constant.as_bytes()).0.into_iter();
            let edits = Vec::from_iter(strings.filter_map(|string| {
                let label = self.label(&constant.as_bytes()[string.content.clone()], &lines)?;
                Some(Edit { range: string.content, label: label.into() })
            }));
            *constant = String::from_utf8_lossy_owned(apply(constant.as_bytes(), &edits));
        }
    }

    /// The label of a text that was cut from one of these lines.
    fn label(&self, text: &[u8], lines: &BTreeSet<u32>) -> Option<&str> {
        let (places, first, last) = (self.places.get(text)?, lines.first()?, lines.last()?);
        let places = places[places.partition_point(|place| place.0 < *first)..].iter();
        let (_, edit) = places.take_while(|it| it.0 <= *last).find(|it| lines.contains(&it.0))?;
        Some(self.edits[*edit].label.trim_end())
    }

    fn column(&self, line: Option<u32>, column: Option<u32>) -> Option<u32> {
        let (old_start, new_start) = self.line_starts.get((line? as usize).checked_sub(1)?)?;
        let at = old_start + column? as usize;
        let index = self.edits.partition_point(|edit| edit.range.start < at).checked_sub(1)?;
        let Edit { range, label } = &self.edits[index];
        // A place inside a secret moves to the end of its label.
        let moved = at.checked_sub(range.end).map_or(label.trim_end().len(), |it| label.len() + it);
        Some((self.label_starts[index] + moved).saturating_sub(*new_start) as u32)
    }
}
