//! Redacts a source file. Lines keep their numbers, and the columns in its codes move with the
//! text, so that they stay right and do not tell a secret's length.

use ttd_format::meta::Code;

use crate::cut::{Edit, apply};

pub struct Source<'a> {
    text: &'a str,
    edits: Vec<Edit>,
    line_starts: Vec<usize>,
}

impl<'a> Source<'a> {
    pub fn new(text: &'a str, mut edits: Vec<Edit>) -> Self {
        for edit in &mut edits {
            let breaks = memchr::memchr_iter(b'\n', &text.as_bytes()[edit.range.clone()]);
            edit.label.extend(breaks.map(|_| '\n'));
        }
        let breaks = memchr::memchr_iter(b'\n', text.as_bytes());
        Self { text, edits, line_starts: [0].into_iter().chain(breaks.map(|at| at + 1)).collect() }
    }

    pub fn redacted(&self) -> String {
        String::from_utf8_lossy(&apply(self.text.as_bytes(), &self.edits)).into()
    }

    /// Moves a code's columns, and hides the constants that were cut from its lines.
    pub fn adjust(&self, code: &mut Code) {
        let mut literals = std::collections::BTreeSet::new();
        for span in &mut code.spans {
            let position = &mut span.position;
            literals
                .extend(self.edits_on(position.line).map(|(_, edits)| edits).unwrap_or_default());
            position.column = self.column(position.line, position.column);
            position.end_column = self.column(position.end_line, position.end_column);
        }
        for Edit { range, label } in literals.into_iter().map(|index| &self.edits[index]) {
            let Some(secret) = self.text.get(range.clone()) else { continue };
            for constant in code.constants.iter_mut() {
                *constant = constant.replace(&format!("'{secret}'"), &format!("'{label}'"));
            }
        }
    }

    /// Where a line starts, and which edits touch it.
    fn edits_on(&self, line: Option<u32>) -> Option<(usize, std::ops::Range<usize>)> {
        let line = line? as usize;
        let start = *self.line_starts.get(line.checked_sub(1)?)?;
        let end = self.line_starts.get(line).copied().unwrap_or(self.text.len());
        let first = self.edits.partition_point(|edit| edit.range.end <= start);
        Some((start, first..self.edits.partition_point(|edit| edit.range.start < end).max(first)))
    }

    fn column(&self, line: Option<u32>, column: Option<u32>) -> Option<u32> {
        let Some((start, edits)) = self.edits_on(line) else { return column };
        let (mut column, at) = (column? as usize, start + column? as usize);
        for Edit { range, label } in self.edits[edits].iter().filter(|edit| edit.range.start < at) {
            column -= range.end.min(at) - range.start.max(start);
            column += if range.start < start { 0 } else { label.trim_end().len() };
        }
        Some(column as u32)
    }
}
