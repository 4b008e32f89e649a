//! A source file's lines, with the tokens that are worth colouring.

use std::ops::Range;

use ruff_python_ast::PySourceType;
use ruff_python_ast::token::TokenKind;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TokenClass {
    Keyword,
    /// A number, `None`, `True` or `False`.
    Constant,
    String,
    Comment,
    /// The name after `def` or `class`.
    Definition,
    Name,
    /// A name after a dot.
    Attribute,
}

#[derive(Clone, Debug, Default)]
pub struct HighlightedLine {
    pub text: String,
    /// Ranges of bytes, in order.
    pub tokens: Vec<(Range<usize>, TokenClass)>,
}

impl HighlightedLine {
    /// Each name, with the attributes that follow it, and the text after those.
    pub(crate) fn dotted_names(&self) -> Vec<(Vec<&str>, &str)> {
        let (mut names, mut end) = (Vec::<(Vec<&str>, &str)>::new(), 0);
        for (range, class) in &self.tokens {
            let (word, rest) = (&self.text[range.clone()], &self.text[range.end..]);
            match (class, names.last_mut()) {
                (TokenClass::Name, _) => names.push((vec![word], rest)),
                (TokenClass::Attribute, Some(last)) if range.start == end + 1 => {
                    last.0.push(word);
                    last.1 = rest;
                }
                _ => continue,
            }
            end = range.end;
        }
        names
    }
}

pub fn lines(source: &str) -> Vec<HighlightedLine> {
    let starts =
        Vec::from_iter(source.lines().filter_map(|line| Some(source.substr_range(line)?.start)));
    let mut lines = Vec::from_iter(
        source.lines().map(|text| HighlightedLine { text: text.into(), tokens: Vec::new() }),
    );
    if !super::is_parsable(source) {
        return lines;
    }
    // The parser, not the lexer alone, knows whether `match` and `type` are keywords.
    let parsed = ruff_python_parser::parse_unchecked_source(source, PySourceType::Python);
    let mut previous = TokenKind::Newline;
    for (kind, range) in parsed.tokens().iter().map(|token| token.as_tuple()) {
        let Some(class) = classify(kind, std::mem::replace(&mut previous, kind)) else { continue };
        let range = Range::<usize>::from(range);
        let first = starts.partition_point(|&start| start <= range.start).saturating_sub(1);
        let spanned = lines[first..].iter_mut().zip(&starts[first..]);
        for (line, &start) in spanned.take_while(|(_, start)| **start < range.end) {
            let part = range.start.saturating_sub(start)..line.text.len().min(range.end - start);
            line.tokens.extend((!part.is_empty()).then_some((part, class)));
        }
    }
    lines
}

fn classify(kind: TokenKind, previous: TokenKind) -> Option<TokenClass> {
    use TokenKind::*;
    Some(match (kind, previous) {
        (Identifier, Def | Class) => TokenClass::Definition,
        (Identifier, Dot) => TokenClass::Attribute,
        (Identifier, _) => TokenClass::Name,
        (Int | Float | Complex | None | True | False, _) => TokenClass::Constant,
        (Comment, _) => TokenClass::Comment,
        (String | FStringStart | FStringMiddle | FStringEnd, _)
        | (TStringStart | TStringMiddle | TStringEnd, _) => TokenClass::String,
        _ if kind.is_keyword() => TokenClass::Keyword,
        _ => return Option::None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_is_split_over_its_lines() {
        let lines = lines("match = '''é\r\nb''' # c\r\n");
        assert_eq!(lines[0].tokens, [(0..5, TokenClass::Name), (8..13, TokenClass::String)]);
        assert_eq!(lines[1].tokens, [(0..4, TokenClass::String), (5..8, TokenClass::Comment)]);
    }

    #[test]
    fn attributes_join_only_the_name_that_they_follow() {
        let lines = lines("a.b.c = f().d");
        assert_eq!(
            lines[0].dotted_names(),
            [(vec!["a", "b", "c"], " = f().d"), (vec!["f"], "().d")]
        );
    }
}
