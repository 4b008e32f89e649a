//! Whether a recorded source is safe to parse. A syntax tree is built, walked and freed by
//! recursion, so its depth is bounded beforehand, from the tokens.

use ruff_python_ast::token::TokenKind;
use ruff_python_parser::{Mode, lexer};

const MAX_BYTES: usize = 4 << 20;
/// Python's own limits.
const MAX_BRACKETS: usize = 200;
const MAX_INDENTS: usize = 100;
/// Of operators, calls and the like that may each hold the next.
const MAX_DEPTH: usize = 4_000;

/// A statement, or what is inside a pair of brackets.
#[derive(Default)]
struct Level {
    closer: Option<TokenKind>,
    /// Operators since the last comma.
    operators: usize,
    /// Those that reach past a comma.
    lasting: usize,
    /// The depth of the deepest brackets since the last comma.
    inner: usize,
    deepest: usize,
}

pub(crate) fn is_parsable(source: &str) -> bool {
    source.len() <= MAX_BYTES && is_shallow(source)
}

fn is_shallow(source: &str) -> bool {
    use TokenKind::*;
    let mut lexer = lexer::lex(source, Mode::Module);
    let (mut level, mut outer, mut indents) = (Level::default(), Vec::new(), 0_usize);
    loop {
        match lexer.next_token() {
            EndOfFile => return true,
            Indent => indents += 1,
            Dedent => indents = indents.saturating_sub(1),
            Newline | Semi if outer.is_empty() => level = Level::default(),
            Comma => (level.operators, level.inner) = (0, 0),
            Lambda | Yield => level.lasting += 1,
            Identifier | Int | Float | Complex | String | Comment | NonLogicalNewline => {}
            FStringStart | FStringMiddle | FStringEnd => {}
            opener @ (Lpar | Lsqb | Lbrace) => {
                level.operators += 1;
                let closer = Some(match opener {
                    Lpar => Rpar,
                    Lsqb => Rsqb,
                    _ => Rbrace,
                });
                outer.push(std::mem::replace(&mut level, Level { closer, ..Level::default() }));
            }
            token if level.closer == Some(token) => {
                let closed = std::mem::replace(&mut level, outer.pop().unwrap_or_default());
                level.inner = level.inner.max(closed.deepest);
            }
            _ => level.operators += 1,
        }
        level.deepest = level.deepest.max(level.operators + level.lasting + level.inner);
        let around: usize = outer.iter().map(|it| it.operators + it.lasting).sum();
        if around + level.deepest > MAX_DEPTH || outer.len() > MAX_BRACKETS || indents > MAX_INDENTS
        {
            return false;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn length_is_not_depth() {
        assert!(is_parsable(&format!("x = [{}]", "(-1, f(a.b)),\n".repeat(10_000))));
        assert!(is_parsable(&"if a:\n    b = -c\n".repeat(10_000)));
        assert!(is_parsable(&format!("{}1{}", "(".repeat(200), ")".repeat(200))));
    }

    #[test]
    fn every_way_to_nest_is_counted() {
        for piece in ["(", "(]", "-", "1+", "a.", "a()", "lambda a, b: ", "yield a, ", "f'{"] {
            assert!(!is_parsable(&piece.repeat(10_000)), "{piece}");
        }
        let chain = format!("{})", "+1".repeat(100));
        assert!(!is_parsable(&format!("{}1{}", "(".repeat(100), chain.repeat(100))));
    }
}
