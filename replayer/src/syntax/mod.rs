//! Python's syntax. ruff's parser has an unstable interface, so no other folder names it.

mod expression;
pub mod highlight;
mod nesting;
pub(crate) mod statements;

pub(crate) use expression::{
    CmpOp, Collection, Comprehension, ConversionFlag, Expr, Lambda, Operator, UnaryOp,
    parse_expression,
};
use nesting::is_parsable;
