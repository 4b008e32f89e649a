//! An expression as a tree of our own, which the evaluator walks.

use std::sync::Arc;

use num_bigint::BigInt;
use ruff_python_ast as ast;
pub(crate) use ruff_python_ast::{CmpOp, ConversionFlag, Operator, UnaryOp};

use crate::error::{Error, Result, raise, refuse};
use crate::store::Value;

/// In bytes. With [`MAX_NESTING`], it bounds all recursion over an expression.
const MAX_LENGTH: usize = 4_000;
const MAX_NESTING: usize = 64;

#[derive(Debug)]
pub(crate) enum Expr {
    Constant(Value),
    Name(String),
    Attribute(Box<Expr>, String),
    Subscript(Box<Expr>, Box<Expr>),
    Slice(Box<[Expr; 3]>),
    Unary(UnaryOp, Box<Expr>),
    Binary(Box<Expr>, Operator, Box<Expr>),
    /// `and` stops at a false operand, `or` at a true one.
    Logical {
        stops_at: bool,
        operands: Vec<Expr>,
    },
    Compare(Box<Expr>, Vec<(CmpOp, Expr)>),
    /// The test, then the two branches.
    If(Box<[Expr; 3]>),
    /// A dict's elements are pairs, or starred mappings.
    Display(Collection, Vec<Expr>),
    Starred(Box<Expr>),
    Comprehension(Arc<Comprehension>),
    Lambda(Arc<Lambda>),
    Call {
        function: Box<Expr>,
        arguments: Vec<Expr>,
        keywords: Vec<(String, Expr)>,
    },
    /// An f-string.
    Joined(Vec<Expr>),
    Formatted {
        value: Box<Expr>,
        conversion: ConversionFlag,
        spec: Box<Expr>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Collection {
    List,
    Tuple,
    Set,
    Dict,
}

#[derive(Debug)]
pub(crate) struct Comprehension {
    /// `None` for a generator expression.
    pub into: Option<Collection>,
    pub element: Expr,
    pub clauses: Vec<Clause>,
}

#[derive(Debug)]
pub(crate) struct Clause {
    pub target: Expr,
    pub source: Expr,
    pub conditions: Vec<Expr>,
}

#[derive(Debug)]
pub(crate) struct Lambda {
    pub parameters: Vec<String>,
    pub body: Expr,
}

pub(crate) fn parse_expression(text: &str) -> Result<Expr> {
    if text.len() > MAX_LENGTH {
        refuse!(Limit, "the expression is longer than {MAX_LENGTH} bytes");
    }
    match ruff_python_parser::parse_expression(text) {
        Ok(parsed) => lower(parsed.expr(), 0),
        Err(error) => raise!(SyntaxError, "{}", crate::text::inert(&error.error.to_string())),
    }
}

fn text(text: &str) -> Expr {
    Expr::Constant(Value::Str(text.as_bytes().into()))
}

fn lower(node: &ast::Expr, depth: usize) -> Result<Expr> {
    use ast::Expr as Node;
    if depth > MAX_NESTING {
        refuse!(Limit, "the expression is nested more than {MAX_NESTING} deep");
    }
    let one = |node: &Node| lower(node, depth + 1);
    let boxed = |node: &Node| one(node).map(Box::new);
    let all = |nodes: &[Node]| nodes.iter().map(one).collect::<Result<Vec<_>>>();
    let optional = |node: Option<&Node>| node.map_or(Ok(Expr::Constant(Value::None)), one);
    let entry = |key: Option<&Node>, value: &Node| {
        Ok::<_, Error>(match key {
            Some(key) => Expr::Display(Collection::Tuple, vec![one(key)?, one(value)?]),
            None => Expr::Starred(boxed(value)?),
        })
    };
    let comprehension = |into, element, clauses: &[ast::Comprehension]| {
        let clauses = clauses.iter().enumerate().map(|(index, clause)| {
            if clause.is_async {
                refuse!(NeedsCode, "`async for` would run the program's code");
            }
            let source = lower(&clause.iter, depth + 1 + index)?;
            Ok(Clause { target: one(&clause.target)?, source, conditions: all(&clause.ifs)? })
        });
        let clauses = clauses.collect::<Result<_>>()?;
        Ok::<_, Error>(Expr::Comprehension(Arc::new(Comprehension { into, element, clauses })))
    };
    Ok(match node {
        Node::NoneLiteral(_) => Expr::Constant(Value::None),
        Node::BooleanLiteral(node) => Expr::Constant(Value::Bool(node.value)),
        Node::NumberLiteral(node) => Expr::Constant(number(&node.value)?),
        Node::StringLiteral(node) => text(node.value.to_str()),
        Node::BytesLiteral(node) => Expr::Constant(Value::Bytes(node.value.bytes().collect())),
        Node::Name(node) => Expr::Name(node.id.to_string()),
        Node::Attribute(node) => Expr::Attribute(boxed(&node.value)?, node.attr.to_string()),
        Node::Subscript(node) => Expr::Subscript(boxed(&node.value)?, boxed(&node.slice)?),
        Node::Slice(node) => Expr::Slice(Box::new([
            optional(node.lower.as_deref())?,
            optional(node.upper.as_deref())?,
            optional(node.step.as_deref())?,
        ])),
        Node::UnaryOp(node) => Expr::Unary(node.op, boxed(&node.operand)?),
        Node::BinOp(node) => Expr::Binary(boxed(&node.left)?, node.op, boxed(&node.right)?),
        Node::BoolOp(node) => {
            Expr::Logical { stops_at: node.op == ast::BoolOp::Or, operands: all(&node.values)? }
        }
        Node::Compare(node) => {
            let rest = node.ops.iter().copied().zip(all(node.comparators())?);
            Expr::Compare(boxed(node.first_operand())?, rest.collect())
        }
        Node::If(node) => {
            Expr::If(Box::new([one(&node.test)?, one(&node.body)?, one(&node.orelse)?]))
        }
        Node::List(node) => Expr::Display(Collection::List, all(&node.elts)?),
        Node::Tuple(node) => Expr::Display(Collection::Tuple, all(&node.elts)?),
        Node::Set(node) => Expr::Display(Collection::Set, all(&node.elts)?),
        Node::Dict(node) => {
            let entries = node.items.iter().map(|item| entry(item.key.as_ref(), &item.value));
            Expr::Display(Collection::Dict, entries.collect::<Result<_>>()?)
        }
        Node::Starred(node) => Expr::Starred(boxed(&node.value)?),
        Node::ListComp(node) => {
            comprehension(Some(Collection::List), one(&node.elt)?, &node.generators)?
        }
        Node::SetComp(node) => {
            comprehension(Some(Collection::Set), one(&node.elt)?, &node.generators)?
        }
        Node::DictComp(node) => {
            let element = entry(node.key.as_deref(), &node.value)?;
            comprehension(Some(Collection::Dict), element, &node.generators)?
        }
        Node::Generator(node) => comprehension(None, one(&node.elt)?, &node.generators)?,
        Node::Lambda(node) => {
            let mut parameters = Vec::new();
            if let Some(all) = &node.parameters {
                if all.len() != all.args.len() || all.args.iter().any(|it| it.default.is_some()) {
                    refuse!(Unsupported, "a lambda may have only plain parameters");
                }
                parameters.extend(all.args.iter().map(|it| it.parameter.name.to_string()));
            }
            Expr::Lambda(Arc::new(Lambda { parameters, body: one(&node.body)? }))
        }
        Node::Call(node) => {
            let keywords = node.arguments.keywords.iter().map(|keyword| match &keyword.arg {
                Some(name) => Ok((name.to_string(), one(&keyword.value)?)),
                None => refuse!(Unsupported, "`**` in a call is not supported"),
            });
            Expr::Call {
                function: boxed(&node.func)?,
                arguments: all(&node.arguments.args)?,
                keywords: keywords.collect::<Result<_>>()?,
            }
        }
        Node::FString(node) => {
            let parts = node.value.iter().map(|part| match part {
                ast::FStringPartRef::Literal(literal) => Ok(text(&literal.value)),
                ast::FStringPartRef::FString(string) => joined(&string.elements, depth + 1),
            });
            Expr::Joined(parts.collect::<Result<_>>()?)
        }
        Node::Named(_) => {
            refuse!(Unsupported, "`:=` would change a variable, and a recording cannot change")
        }
        Node::Await(_) | Node::Yield(_) | Node::YieldFrom(_) => {
            refuse!(NeedsCode, "`await` and `yield` would run the program's code")
        }
        Node::TString(_) | Node::EllipsisLiteral(_) | Node::IpyEscapeCommand(_) => {
            refuse!(Unsupported, "template strings and `...` are not supported")
        }
    })
}

fn number(number: &ast::Number) -> Result<Value> {
    let digits = match number {
        ast::Number::Float(number) => return Ok(Value::Float(*number)),
        ast::Number::Complex { .. } => refuse!(Unsupported, "complex numbers are not supported"),
        // One that does not fit 64 bits prints as it was written.
        ast::Number::Int(number) => number.to_string().to_lowercase(),
    };
    let prefixed = [("0x", 16), ("0o", 8), ("0b", 2), ("", 10)].into_iter();
    let mut parsed = prefixed.filter_map(|(prefix, radix)| {
        BigInt::parse_bytes(digits.strip_prefix(prefix)?.as_bytes(), radix)
    });
    parsed.next().map(Value::from).map_or_else(|| raise!(SyntaxError, "invalid integer"), Ok)
}

fn joined(elements: &[ast::InterpolatedStringElement], depth: usize) -> Result<Expr> {
    let mut parts = Vec::new();
    for element in elements {
        let field = match element {
            ast::InterpolatedStringElement::Interpolation(field) => field,
            ast::InterpolatedStringElement::Literal(literal) => {
                parts.push(text(&literal.value));
                continue;
            }
        };
        let mut conversion = field.conversion;
        if let Some(label) = &field.debug_text {
            parts.push(text(label.as_str()));
            if conversion == ConversionFlag::None && field.format_spec.is_none() {
                conversion = ConversionFlag::Repr;
            }
        }
        let value = Box::new(lower(&field.expression, depth + 1)?);
        let spec = field.format_spec.as_ref().map(|spec| joined(&spec.elements, depth + 1));
        let spec = Box::new(spec.unwrap_or_else(|| Ok(text("")))?);
        parts.push(Expr::Formatted { value, conversion, spec });
    }
    Ok(Expr::Joined(parts))
}

impl Expr {
    /// Adds the names that it reads and that are not among `bound`, each once.
    pub fn free_names(&self, bound: &[String], found: &mut Vec<String>) {
        let children: Vec<&Self> = match self {
            Self::Constant(_) => return,
            Self::Name(name) => {
                if !bound.contains(name) && !found.contains(name) {
                    found.push(name.clone());
                }
                return;
            }
            Self::Lambda(lambda) => {
                return lambda.body.free_names(&[bound, &lambda.parameters].concat(), found);
            }
            Self::Comprehension(comprehension) => {
                let mut bound = bound.to_vec();
                for clause in &comprehension.clauses {
                    clause.source.free_names(&bound, found);
                    clause.target.free_names(&[], &mut bound);
                    clause.conditions.iter().for_each(|test| test.free_names(&bound, found));
                }
                return comprehension.element.free_names(&bound, found);
            }
            Self::Attribute(one, _) | Self::Unary(_, one) | Self::Starred(one) => vec![one],
            Self::Subscript(one, other)
            | Self::Binary(one, _, other)
            | Self::Formatted { value: one, spec: other, .. } => vec![one, other],
            Self::Slice(parts) | Self::If(parts) => parts.iter().collect(),
            Self::Logical { operands: all, .. } | Self::Display(_, all) | Self::Joined(all) => {
                all.iter().collect()
            }
            Self::Compare(first, rest) => {
                [&**first].into_iter().chain(rest.iter().map(|(_, operand)| operand)).collect()
            }
            Self::Call { function, arguments, keywords } => {
                let keywords = keywords.iter().map(|(_, value)| value);
                [&**function].into_iter().chain(arguments).chain(keywords).collect()
            }
        };
        children.into_iter().for_each(|child| child.free_names(bound, found));
    }
}
