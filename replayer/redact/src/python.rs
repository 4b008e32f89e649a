//! Where the strings and comments of Python text are. All the rest is names and punctuation.
//!
//! It takes any text, since a constant's `repr` may be cut short, and a source may be of a newer
//! Python than a parser knows.

use std::ops::Range;

/// A string literal or a comment.
pub struct Literal {
    /// With its quotes.
    pub whole: Range<usize>,
    pub content: Range<usize>,
    /// An f-string's replacement fields, which are code.
    pub fields: Vec<Range<usize>>,
}

/// In the order of the text.
pub struct Literals(pub Vec<Literal>);

impl Literals {
    pub fn of(text: &[u8]) -> Self {
        let (mut all, mut at) = (Vec::new(), 0);
        while let Some(found) = memchr::memchr3(b'#', b'"', b'\'', &text[at..]) {
            let start = at + found;
            let literal = match text[start] {
                b'#' => {
                    let end =
                        memchr::memchr(b'\n', &text[start..]).map_or(text.len(), |it| start + it);
                    Literal { whole: start..end, content: start + 1..end, fields: Vec::new() }
                }
                _ => string(text, start),
            };
            at = literal.whole.end;
            all.push(literal);
        }
        Self(all)
    }

    /// The one whose opening quote is at `start`.
    pub fn starting_at(&self, start: usize) -> Option<&Literal> {
        self.0.binary_search_by_key(&start, |it| it.whole.start).ok().map(|index| &self.0[index])
    }

    /// The parts of a range that are not code.
    pub fn text_within(&self, range: Range<usize>) -> Vec<Range<usize>> {
        let first = self.0.partition_point(|literal| literal.content.end <= range.start);
        let mut parts = Vec::new();
        for Literal { content, fields, .. } in
            self.0[first..].iter().take_while(|literal| literal.content.start < range.end)
        {
            let (mut start, end) = (content.start.max(range.start), content.end.min(range.end));
            let first = fields.partition_point(|field| field.end <= start);
            for field in fields[first..].iter().take_while(|field| field.start < end) {
                parts.push(start..field.start);
                start = field.end;
            }
            parts.push(start..end);
        }
        parts.retain(|part| !part.is_empty());
        parts
    }

    /// The content of the string or comment of whose text all of a range is.
    pub fn around(&self, range: &Range<usize>) -> Option<Range<usize>> {
        let literal = self.0.get(self.0.partition_point(|it| it.content.end <= range.start))?;
        let is_text = matches!(&self.text_within(range.clone())[..], [only] if only == range);
        is_text.then(|| literal.content.clone())
    }
}

fn string(text: &[u8], start: usize) -> Literal {
    let is_long = text[start..].starts_with(&[text[start]; 3]);
    let quote = &text[start..start + if is_long { 3 } else { 1 }];
    let prefix = text[..start].iter().rev().take(3).take_while(|byte| byte.is_ascii_alphabetic());
    let has_fields = prefix.clone().count() <= 2
        && prefix.clone().all(|letter| b"rRfFtT".contains(letter))
        && prefix.clone().any(|letter| b"fFtT".contains(letter));
    let (mut at, mut fields, mut depth, mut field) = (start + quote.len(), Vec::new(), 0, 0);
    // From 3.12 a field may have strings with the same quote, so only a line's end closes those.
    while at < text.len()
        && (depth > 0 && !is_long || !text[at..].starts_with(quote))
        && (is_long || text[at] != b'\n')
    {
        match text[at..] {
            [b'\\', next, ..] if next != b'{' => at += 1,
            [b'{', b'{', ..] if depth == 0 => at += 1,
            [b'{', ..] if has_fields => {
                (field, depth) = (if depth == 0 { at } else { field }, depth + 1)
            }
            [b'}', ..] if depth > 0 => {
                depth -= 1;
                fields.extend((depth == 0).then_some(field..at + 1));
            }
            _ => {}
        }
        at += 1;
    }
    let end = if text[at..].starts_with(quote) { at + quote.len() } else { at };
    Literal { whole: start..end, content: start + quote.len()..at, fields }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tells_text_from_code() {
        let source = "a = 'b\\'#' if f\"c{d[\"e\"]}{{f\" else '''g\n'h''' # it's\nk = 'cut";
        let parts = Literals::of(source.as_bytes()).text_within(0..source.len());
        let parts = Vec::from_iter(parts.into_iter().map(|part| &source[part]));
        assert_eq!(parts, ["b\\'#", "c", "{{f", "g\n'h", " it's", "cut"]);
    }
}
