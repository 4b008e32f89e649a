//! A source file, reduced to what moves values about.

use std::ops::{Range, RangeInclusive};
use std::rc::Rc;

use ruff_python_ast::visitor::source_order::{self, SourceOrderVisitor};
use ruff_python_ast::{self as ast, Expr, Stmt};
use ruff_text_size::Ranged;
use ttd_format::meta::{Code, Position};

/// Expressions nested deeper are not looked into.
const MAX_NESTING: usize = 48;

pub type Tree = Rc<Node>;

#[derive(Clone)]
pub struct Node {
    pub span: Range<usize>,
    pub form: Form,
    pub children: Vec<Tree>,
}

impl Node {
    pub fn contains(&self, is_wanted: &impl Fn(&Self) -> bool) -> bool {
        is_wanted(self) || self.children.iter().any(|child| child.contains(is_wanted))
    }

    pub fn is_constant(&self) -> bool {
        !matches!(self.form, Form::Name | Form::Yield)
            && self.children.iter().all(|it| it.is_constant())
    }
}

/// What a node is, and so what its children are.
#[derive(Clone, PartialEq)]
pub enum Form {
    Name,
    Literal,
    Attribute(String),
    /// The container, then the key.
    Item,
    /// The function, then an argument for each of these.
    Call(Vec<Passing>),
    /// A tuple or a list.
    Sequence,
    /// Keys and values in turn, with no `**`.
    Dict,
    Starred,
    /// The value if true, the test, the value if false.
    If,
    Logical {
        stops_at: bool,
    },
    Await,
    Yield,
    Walrus,
    /// With the names that it binds.
    Scope(Vec<String>),
    Other,
}

#[derive(Clone, PartialEq)]
pub enum Passing {
    Position,
    Keyword(String),
    Star,
    DoubleStar,
}

/// A simple statement, or the header of a compound one.
pub struct Statement {
    pub lines: RangeInclusive<u32>,
    /// Of a loop, the lines of its body.
    pub body: Option<RangeInclusive<u32>>,
    /// The last line from which control comes back to it, as to a loop or a `with`.
    pub reach: u32,
    pub roots: Vec<Tree>,
    pub stores: Vec<Store>,
    pub is_return: bool,
    /// The names that a `def`, a `class` or an `import` binds, each with a word for how.
    pub declares: Vec<(String, &'static str)>,
}

impl Statement {
    /// Whether the statement can finish without working out the node.
    pub fn may_skip(&self, node: &Node) -> bool {
        let holds = |it: &Tree| it.span.start <= node.span.start && node.span.end <= it.span.end;
        let mut outer = self.roots.iter().find(|it| holds(it));
        while let Some(parent) = outer {
            let Some(index) = parent.children.iter().position(holds) else { break };
            match (&parent.form, index) {
                (Form::If, 0 | 2) | (Form::Logical { .. }, 1..) | (Form::Scope(_), _) => {
                    return true;
                }
                _ => outer = parent.children.get(index),
            }
        }
        false
    }
}

/// What decides whether a block runs.
pub enum Guard {
    Test(Tree),
    /// A loop, an `except` or a `case`.
    Other,
}

pub struct Store {
    pub target: Tree,
    /// The target's place in what is unpacked. `None` from a starred target on.
    pub path: Option<Vec<usize>>,
    pub kind: StoreKind,
    pub value: Tree,
    /// All that is unpacked into.
    pub pattern: Tree,
}

#[derive(Clone, Copy, PartialEq)]
pub enum StoreKind {
    Plain,
    Walrus,
    Augmented,
    Loop,
    Comprehension,
    Context,
}

pub struct Function {
    pub name: String,
    first_line: u32,
    /// Those that can be passed by position come first.
    pub parameters: Vec<(String, Option<Tree>)>,
    pub positional: usize,
    pub is_method: bool,
    pub is_class_method: bool,
    pub lambda_body: Option<Tree>,
}

#[derive(Default)]
pub struct Source {
    text: String,
    line_starts: Vec<usize>,
    pub statements: Vec<Statement>,
    functions: Vec<Function>,
    /// The blocks that share a line with their headers, so that no step tells whether they ran.
    inline_blocks: Vec<(Range<usize>, Guard)>,
    /// The stores of the statement that is being read.
    stores: Vec<Store>,
    in_class: bool,
}

impl Source {
    /// Text that does not parse has no statements.
    pub fn parse(text: &str) -> Self {
        let breaks = text.match_indices('\n').map(|(at, _)| at + 1);
        let line_starts = [0].into_iter().chain(breaks).collect();
        let mut source = Self { text: text.into(), line_starts, ..Self::default() };
        if super::is_parsable(text)
            && let Ok(parsed) = ruff_python_parser::parse_module(text)
        {
            source.visit_body(parsed.suite());
        }
        source
    }

    pub fn text(&self, node: &Node) -> &str {
        &self.text[node.span.clone()]
    }

    /// The text from the end of one node to the start of a later one.
    pub fn between(&self, one: &Node, other: &Node) -> &str {
        self.text.get(one.span.end..other.span.start).unwrap_or_default()
    }

    pub fn line(&self, offset: usize) -> u32 {
        self.line_starts.partition_point(|&start| start <= offset) as u32
    }

    /// The line and column of an offset, as an instruction's position has them.
    pub fn coordinates(&self, offset: usize) -> (u32, u32) {
        let line = self.line(offset);
        (line, (offset - self.line_starts[line as usize - 1]) as u32)
    }

    pub fn span(&self, position: Position) -> Option<Range<usize>> {
        let offset = |line: Option<u32>, column: Option<u32>| {
            Some(self.line_starts.get((line? as usize).checked_sub(1)?)? + column? as usize)
        };
        Some(
            offset(position.line, position.column)?
                ..offset(position.end_line, position.end_column)?,
        )
    }

    pub fn statements_on(&self, line: u32) -> impl Iterator<Item = &Statement> {
        self.statements.iter().filter(move |statement| statement.lines.contains(&line))
    }

    /// The nodes of a line's statements, each before those inside it.
    pub fn nodes_on(&self, line: u32) -> Vec<&Tree> {
        let mut nodes = Vec::from_iter(self.statements_on(line).flat_map(|it| &it.roots));
        let mut next = 0;
        while let Some(&node) = nodes.get(next) {
            nodes.extend(&node.children);
            next += 1;
        }
        nodes
    }

    /// The nodes of a line's statements that are worked out before one of them, and those after.
    pub fn around(&self, line: u32, node: &Node) -> [Vec<&Tree>; 2] {
        let mut order = Vec::new();
        for statement in self.statements_on(line) {
            let is_value_first = statement
                .stores
                .iter()
                .any(|it| matches!(it.kind, StoreKind::Plain | StoreKind::Loop));
            let split = statement.roots.len().saturating_sub(is_value_first.into());
            let (targets, value) = statement.roots.split_at(split);
            value.iter().chain(targets).for_each(|root| add_in_order(root, &mut order));
        }
        let Some(own) = order.iter().position(|it| it.span == node.span) else {
            return Default::default();
        };
        [order[..own].into(), order[own + 1..].into()]
    }

    /// What decides whether the node's statement runs, if that is on its own line.
    pub fn guard(&self, node: &Node) -> Option<&Guard> {
        self.inline_blocks.iter().find(|it| it.0.contains(&node.span.start)).map(|it| &it.1)
    }

    /// Whether a line is in a loop or a `with`, or is the header of one.
    pub fn may_repeat(&self, line: u32) -> bool {
        let mut blocks = self.statements.iter().filter(|it| it.reach > *it.lines.end());
        blocks.any(|it| (*it.lines.start()..=it.reach).contains(&line))
    }

    /// Whether the expression makes a set on its way, which the trace does not hold.
    pub fn forms_set(&self, node: &Node) -> bool {
        node.contains(&|node| {
            let (text, first) = (self.text(node), node.children.first());
            let after_first =
                first.and_then(|it| text.get(it.span.end.checked_sub(node.span.start)?..));
            match node.form {
                Form::Call(_) => text.starts_with("set(") || text.starts_with("frozenset("),
                Form::Scope(_) | Form::Other => {
                    text.starts_with('{')
                        && !text.starts_with("{**")
                        && after_first.is_some_and(|it| !it.trim_start().starts_with(':'))
                }
                _ => false,
            }
        })
    }

    pub fn function(&self, code: &Code) -> Option<&Function> {
        let name = code.qualname.rsplit('.').next()?;
        only(self.functions.iter().filter(|it| it.first_line == code.first_line && it.name == name))
    }

    fn lower(&mut self, expr: &Expr, depth: usize) -> Tree {
        let mut inner = Children(Vec::new());
        if depth < MAX_NESTING {
            source_order::walk_expr(&mut inner, expr);
        }
        let children = Vec::from_iter(inner.0.iter().map(|child| self.lower(child, depth + 1)));
        let child = |expr: &Expr| children.iter().find(|it| it.span == span(expr));
        let mut scope = |clauses: &[ast::Comprehension]| {
            let first = self.stores.len();
            for (target, items) in
                clauses.iter().filter_map(|it| child(&it.target).zip(child(&it.iter)))
            {
                self.store(target, StoreKind::Comprehension, items);
            }
            Form::Scope(
                self.stores[first..].iter().map(|it| self.text(&it.target).into()).collect(),
            )
        };
        let form = match expr {
            _ if depth >= MAX_NESTING => Form::Other,
            _ if expr.is_literal_expr() => Form::Literal,
            Expr::Name(_) => Form::Name,
            Expr::Attribute(it) => Form::Attribute(it.attr.to_string()),
            Expr::Subscript(_) => Form::Item,
            Expr::Call(call) => Form::Call(Vec::from_iter(children[1..].iter().map(|argument| {
                match spanning(&call.arguments.keywords, &argument.span, |it| span(&it.value)) {
                    Some(ast::Keyword { arg: Some(name), .. }) => {
                        Passing::Keyword(name.to_string())
                    }
                    Some(_) => Passing::DoubleStar,
                    None if argument.form == Form::Starred => Passing::Star,
                    None => Passing::Position,
                }
            }))),
            Expr::Tuple(_) | Expr::List(_) => Form::Sequence,
            Expr::Dict(it) if children.len() == 2 * it.items.len() => Form::Dict,
            Expr::Starred(_) => Form::Starred,
            Expr::If(_) => Form::If,
            Expr::BoolOp(it) => Form::Logical { stops_at: it.op == ast::BoolOp::Or },
            Expr::Await(_) | Expr::YieldFrom(_) => Form::Await,
            Expr::Yield(_) => Form::Yield,
            Expr::ListComp(it) => scope(&it.generators),
            Expr::SetComp(it) => scope(&it.generators),
            Expr::DictComp(it) => scope(&it.generators),
            Expr::Generator(it) => scope(&it.generators),
            Expr::Named(_) => {
                self.store(&children[0], StoreKind::Walrus, &children[1]);
                Form::Walrus
            }
            Expr::Lambda(it) => {
                let mut function = self.signature("<lambda>", expr, it.parameters.as_deref());
                function.lambda_body = children.last().cloned();
                self.functions.push(function);
                let names = it.parameters.iter().flat_map(|it| it.iter());
                Form::Scope(names.map(|it| it.name().to_string()).collect())
            }
            _ => Form::Other,
        };
        Rc::new(Node { span: span(expr), form, children })
    }

    fn signature(
        &mut self,
        name: &str,
        at: &impl Ranged,
        all: Option<&ast::Parameters>,
    ) -> Function {
        let named = all.into_iter().flat_map(ast::Parameters::iter_non_variadic_params);
        let default = |it: &ast::ParameterWithDefault| {
            let leaf = |it: &Expr| Node { span: span(it), form: Form::Other, children: Vec::new() };
            (it.name().to_string(), it.default.as_deref().map(leaf).map(Rc::new))
        };
        Function {
            name: name.into(),
            first_line: self.line(span(at).start),
            parameters: named.map(default).collect(),
            positional: all.map_or(0, |it| it.posonlyargs.len() + it.args.len()),
            is_method: false,
            is_class_method: false,
            lambda_body: None,
        }
    }

    fn note_inline_blocks(&mut self, stmt: &Stmt, roots: &[Tree]) {
        let test = |test: &Expr| {
            let root = spanning(roots, &span(test), |it| it.span.clone());
            root.map_or(Guard::Other, |it| Guard::Test(Rc::clone(it)))
        };
        let blocks: Vec<(&[Stmt], _)> = match stmt {
            Stmt::If(it) => {
                let others = it.elif_else_clauses.iter();
                let others = others.filter_map(|it| Some((&it.body[..], test(it.test.as_ref()?))));
                others.chain([(&it.body[..], test(&it.test))]).collect()
            }
            Stmt::For(ast::StmtFor { body, .. }) | Stmt::While(ast::StmtWhile { body, .. }) => {
                vec![(&body[..], Guard::Other)]
            }
            Stmt::Try(it) => Vec::from_iter(it.handlers.iter().map(
                |ast::ExceptHandler::ExceptHandler(handler)| (&handler.body[..], Guard::Other),
            )),
            Stmt::Match(it) => it.cases.iter().map(|it| (&it.body[..], Guard::Other)).collect(),
            _ => return,
        };
        for (block, guard) in blocks {
            let Some((first, last)) = block.first().zip(block.last()) else { continue };
            let whole = span(first).start..span(last).end;
            let line_start = self.line_starts[self.line(whole.start) as usize - 1];
            if !self.text[line_start..whole.start].trim().is_empty() {
                self.inline_blocks.push((whole, guard));
            }
        }
    }

    fn store(&mut self, pattern: &Tree, kind: StoreKind, value: &Tree) {
        let mut pending = vec![(Rc::clone(pattern), Some(Vec::new()))];
        while let Some((target, mut path)) = pending.pop() {
            if !matches!(target.form, Form::Sequence | Form::Starred) {
                let (value, pattern) = (Rc::clone(value), Rc::clone(pattern));
                self.stores.push(Store { target, path, kind, value, pattern });
                continue;
            }
            for (index, part) in target.children.iter().enumerate() {
                path = path.filter(|_| part.form != Form::Starred);
                pending
                    .push((Rc::clone(part), path.as_ref().map(|it| [it, &[index][..]].concat())));
            }
        }
    }
}

impl<'a> SourceOrderVisitor<'a> for Source {
    fn visit_stmt(&mut self, stmt: &'a Stmt) {
        let mut own = Children(Vec::new());
        source_order::walk_stmt(&mut own, stmt);
        let roots = Vec::from_iter(own.0.iter().map(|expr| self.lower(expr, 0)));
        let root = |expr: &Expr| spanning(&roots, &span(expr), |it| it.span.clone());
        let mut store = |target: &Expr, kind, value: &Expr| {
            if let Some((target, value)) = root(target).zip(root(value)) {
                self.store(target, kind, value);
            }
        };
        match stmt {
            Stmt::Assign(it) => {
                it.targets.iter().for_each(|to| store(to, StoreKind::Plain, &it.value))
            }
            Stmt::AnnAssign(it) => {
                it.value.iter().for_each(|from| store(&it.target, StoreKind::Plain, from))
            }
            Stmt::AugAssign(it) => store(&it.target, StoreKind::Augmented, &it.value),
            Stmt::For(it) => store(&it.target, StoreKind::Loop, &it.iter),
            Stmt::With(it) => {
                for item in &it.items {
                    item.optional_vars
                        .iter()
                        .for_each(|to| store(to, StoreKind::Context, &item.context_expr));
                }
            }
            Stmt::FunctionDef(it) => {
                let has = |name: &str| {
                    it.decorator_list.iter().any(|it| self.text[span(&it.expression)] == *name)
                };
                let (is_static, is_class_method) = (has("staticmethod"), has("classmethod"));
                let signature = self.signature(&it.name, stmt, Some(&it.parameters));
                let is_method = self.in_class && !is_static;
                self.functions.push(Function { is_method, is_class_method, ..signature });
            }
            _ => {}
        }
        self.note_inline_blocks(stmt, &roots);
        let stores = std::mem::take(&mut self.stores);
        let lines = |span: Range<usize>| self.line(span.start)..=self.line(span.end);
        let whole = span(stmt);
        let body = stmt.as_for_stmt().and_then(|it| it.body.first().zip(it.body.last()));
        let body = body.map(|(first, last)| lines(span(first).start..span(last).end));
        let is_simple = matches!(
            stmt,
            Stmt::Assign(_)
                | Stmt::AnnAssign(_)
                | Stmt::AugAssign(_)
                | Stmt::Return(_)
                | Stmt::Expr(_)
        );
        if matches!(stmt, Stmt::If(_) | Stmt::Try(_) | Stmt::Match(_)) {
            // Each clause's test stands on lines of its own.
            let mut stores = stores;
            let clauses = Vec::from_iter(roots.into_iter().map(|root| Statement {
                lines: lines(root.span.clone()),
                body: None,
                reach: self.line(root.span.end),
                stores:
                    stores.extract_if(.., |it| root.span.contains(&it.target.span.start)).collect(),
                roots: vec![root],
                is_return: false,
                declares: Vec::new(),
            }));
            self.statements.extend(clauses);
        } else {
            let header_end = roots.iter().map(|root| root.span.end).max().unwrap_or(whole.start);
            let lines = lines(
                whole.start..if is_simple || stmt.is_import_from_stmt() {
                    whole.end
                } else {
                    header_end
                },
            );
            let is_return = stmt.is_return_stmt();
            let block = match stmt {
                Stmt::For(ast::StmtFor { body, .. })
                | Stmt::While(ast::StmtWhile { body, .. })
                | Stmt::With(ast::StmtWith { body, .. }) => body.last(),
                _ => None,
            };
            self.statements.push(Statement {
                reach: block.map_or(*lines.end(), |last| self.line(span(last).end)),
                lines,
                body,
                roots,
                stores,
                is_return,
                declares: declared(stmt),
            });
        }
        let outer = self.in_class;
        self.in_class = stmt.is_class_def_stmt() || (outer && !stmt.is_function_def_stmt());
        source_order::walk_stmt(self, stmt);
        self.in_class = outer;
    }

    fn visit_expr(&mut self, _: &'a Expr) {}
}

/// Adds a node after those inside it, in the order in which Python works them out.
fn add_in_order<'t>(node: &'t Tree, order: &mut Vec<&'t Tree>) {
    match (&node.form, &node.children[..]) {
        (Form::If, [then, test, otherwise]) => {
            [test, then, otherwise].into_iter().for_each(|it| add_in_order(it, order));
        }
        (_, children) => children.iter().for_each(|it| add_in_order(it, order)),
    }
    order.push(node);
}

fn declared(stmt: &Stmt) -> Vec<(String, &'static str)> {
    let imported = |alias: &ast::Alias| {
        let name = alias.asname.as_ref().unwrap_or(&alias.name);
        (name.split('.').next().unwrap_or_default().into(), "imported")
    };
    match stmt {
        Stmt::FunctionDef(ast::StmtFunctionDef { name, .. })
        | Stmt::ClassDef(ast::StmtClassDef { name, .. }) => vec![(name.to_string(), "defined")],
        Stmt::Import(ast::StmtImport { names, .. })
        | Stmt::ImportFrom(ast::StmtImportFrom { names, .. }) => {
            names.iter().map(imported).collect()
        }
        _ => Vec::new(),
    }
}

/// Collects the expressions directly inside a node.
struct Children<'a>(Vec<&'a Expr>);

impl<'a> SourceOrderVisitor<'a> for Children<'a> {
    fn visit_stmt(&mut self, _: &'a Stmt) {}

    fn visit_expr(&mut self, expr: &'a Expr) {
        self.0.push(expr);
    }
}

fn span(node: &impl Ranged) -> Range<usize> {
    node.range().into()
}

/// The one of `items`, which are in source order, that has this span.
fn spanning<'a, T>(
    items: &'a [T],
    wanted: &Range<usize>,
    span: impl Fn(&T) -> Range<usize>,
) -> Option<&'a T> {
    let position = items.partition_point(|it| span(it).start < wanted.start);
    items.get(position).filter(|it| span(it) == *wanted)
}

/// The item, if there is just one.
pub fn only<T>(items: impl IntoIterator<Item = T>) -> Option<T> {
    let mut items = items.into_iter();
    items.next().filter(|_| items.next().is_none())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn has_set(text: &str) -> bool {
        let source = Source::parse(text);
        source.forms_set(&source.statements[0].roots[0])
    }

    #[test]
    fn a_set_is_found_anywhere_in_an_expression() {
        for text in ["list(set(a))", "frozenset(a)", "[*{a, b}]", "','.join({x.y for x in a})"] {
            assert!(has_set(text), "{text}");
        }
    }

    #[test]
    fn a_dict_is_no_set() {
        for text in ["{}", "{a: b}", "{**a, b: c}", "{k : v for k, v in a}", "reset(a)", "a.set(b)"]
        {
            assert!(!has_set(text), "{text}");
        }
    }

    #[test]
    fn a_condition_and_an_assigned_value_are_worked_out_first() {
        let source = Source::parse("d[k] = a if c else b");
        let a = source.nodes_on(1).into_iter().find(|it| source.text(it) == "a").unwrap();
        let [earlier, later] =
            source.around(1, a).map(|all| Vec::from_iter(all.iter().map(|it| source.text(it))));
        assert_eq!(earlier, ["c"]);
        assert_eq!(later, ["b", "a if c else b", "d", "k", "d[k]"]);
    }
}
