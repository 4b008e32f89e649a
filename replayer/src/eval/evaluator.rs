//! Walks an expression's tree, within limits of work and depth.

use std::sync::Arc;

use ttd_format::ObjectId;
use ttd_format::object::Kind;

use super::builtins;
use super::classes::Reliance;
use super::term::{Container, Names, Storage, Term};
use crate::error::{Result, raise, refuse};
use crate::state::{Binding, Frame, Home, ObjectView, State};
use crate::store::Value;
use crate::syntax::{CmpOp, Collection, ConversionFlag, Expr, UnaryOp};
use crate::text::closest;

/// In operations. Making an item counts as one, and so does [`BYTES_PER_OPERATION`] of text.
const MAX_WORK: u64 = 5_000_000;
const BYTES_PER_OPERATION: usize = 16;
/// Of calls, and of the data that they descend into.
const MAX_DEPTH: usize = 100;

pub(crate) struct Evaluator<'a> {
    pub state: &'a State,
    pub frame: Option<Frame<'a>>,
    pub uncertain: bool,
    /// It has gone through a set in an order that may not be Python's.
    pub rests_on_order: bool,
    pub reads: Vec<ObjectId>,
    work: u64,
    depth: usize,
}

impl<'a> Evaluator<'a> {
    pub fn new(state: &'a State, frame: Option<Frame<'a>>) -> Self {
        Self {
            state,
            frame,
            uncertain: false,
            rests_on_order: false,
            reads: Vec::new(),
            work: 0,
            depth: 0,
        }
    }

    /// Refuses at once what is known to be too much.
    pub fn foresee(&self, work: u64) -> Result<()> {
        if self.work.saturating_add(work) > MAX_WORK {
            refuse!(
                Limit,
                "the expression needs more than {MAX_WORK} operations, or too much memory"
            );
        }
        Ok(())
    }

    pub fn spend(&mut self, work: u64) -> Result<()> {
        self.foresee(work)?;
        self.work += work;
        Ok(())
    }

    pub fn spend_on_text(&mut self, bytes: usize) -> Result<()> {
        self.spend((bytes / BYTES_PER_OPERATION) as u64)
    }

    pub fn nested<T>(&mut self, run: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.spend(1)?;
        if self.depth == MAX_DEPTH {
            refuse!(Limit, "the evaluation goes more than {MAX_DEPTH} levels deep");
        }
        self.depth += 1;
        let result = run(self);
        self.depth -= 1;
        result
    }

    pub fn read(&mut self, id: ObjectId) {
        if !self.reads.iter().rev().take(8).any(|read| *read == id) {
            self.reads.push(id);
        }
    }

    /// An object on whose contents the result will rest.
    pub fn view(&mut self, id: ObjectId) -> Result<ObjectView> {
        let view = self.state.view_object(id)?;
        self.read(id);
        if let Some(dict) = view.object.field(ttd_format::object::field::DICT).as_object() {
            self.read(dict);
        }
        self.uncertain |= view.marks.uncertain;
        Ok(view)
    }

    /// The value of a binding on which the result will rest.
    pub fn take(&mut self, binding: &Binding) -> Option<Term> {
        if let Home::Cell(id) | Home::Dict(id) = binding.home {
            self.read(id);
        }
        self.uncertain |= binding.marks.uncertain;
        binding.value.is_bound().then(|| (&binding.value).into())
    }

    pub fn evaluate(&mut self, tree: &Expr, names: &Names) -> Result<Term> {
        let term = self.nested(|this| this.node(tree, names))?;
        if term.depth() > MAX_DEPTH {
            refuse!(Limit, "the result is nested more than {MAX_DEPTH} deep");
        }
        Ok(term)
    }

    fn node(&mut self, tree: &Expr, names: &Names) -> Result<Term> {
        match tree {
            Expr::Constant(value) => Ok(value.into()),
            Expr::Name(name) => names.get(name).map_or_else(|| self.variable(name), Ok),
            Expr::Attribute(owner, name) => {
                let owner = self.evaluate(owner, names)?;
                self.required_attribute(&owner, &self.mangled(name))
            }
            Expr::Subscript(owner, key) => {
                let (owner, key) = (self.evaluate(owner, names)?, self.evaluate(key, names)?);
                self.subscript(&owner, &key)
            }
            Expr::Slice(parts) => {
                let [start, stop, step] = &**parts;
                let mut part = |part| self.evaluate(part, names);
                Ok(Term::Slice(Arc::new([part(start)?, part(stop)?, part(step)?])))
            }
            Expr::Unary(UnaryOp::Not, operand) => Ok((!self.test(operand, names)?).into()),
            Expr::Unary(operator, operand) => {
                self.evaluate(operand, names).and_then(|operand| self.unary(*operator, &operand))
            }
            Expr::Binary(left, operator, right) => {
                let (left, right) = (self.evaluate(left, names)?, self.evaluate(right, names)?);
                self.binary(&left, *operator, &right)
            }
            Expr::Logical { stops_at, operands } => self.logical(*stops_at, operands, names),
            Expr::Compare(first, rest) => self.chain(first, rest, names).map(Term::from),
            Expr::If(parts) => {
                let branch = if self.test(&parts[0], names)? { 1 } else { 2 };
                self.evaluate(&parts[branch], names)
            }
            Expr::Display(into, elements) => self.display(*into, elements, names),
            Expr::Starred(_) => raise!(SyntaxError, "cannot use a starred expression here"),
            Expr::Comprehension(comprehension) => {
                let generator = Term::Iterator(self.generator(comprehension, names)?);
                let Some(into) = comprehension.into else { return Ok(generator) };
                let items = match into {
                    Collection::Set => self.in_any_order(|this| this.items(&generator))?,
                    _ => self.items(&generator)?,
                };
                self.collect(into, items)
            }
            Expr::Lambda(lambda) => Ok(Term::Lambda(Arc::clone(lambda), names.clone())),
            Expr::Call { function, arguments, keywords } => {
                self.invoke(function, arguments, keywords, names)
            }
            Expr::Joined(_) | Expr::Formatted { .. } => {
                self.f_string(tree, names, false).map(Term::from)
            }
        }
    }

    pub fn test(&mut self, tree: &Expr, names: &Names) -> Result<bool> {
        self.evaluate(tree, names).and_then(|term| self.truth(&term))
    }

    fn logical(&mut self, stops_at: bool, operands: &[Expr], names: &Names) -> Result<Term> {
        let mut term = Term::from(!stops_at);
        for operand in operands {
            if self.truth(&term)? == stops_at {
                break;
            }
            term = self.evaluate(operand, names)?;
        }
        Ok(term)
    }

    fn chain(&mut self, first: &Expr, rest: &[(CmpOp, Expr)], names: &Names) -> Result<bool> {
        let mut left = self.evaluate(first, names)?;
        for (operator, right) in rest {
            let right = self.evaluate(right, names)?;
            if !self.compare(&left, *operator, &right)? {
                return Ok(false);
            }
            left = right;
        }
        Ok(true)
    }

    fn invoke(
        &mut self,
        function: &Expr,
        arguments: &[Expr],
        keywords: &[(String, Expr)],
        names: &Names,
    ) -> Result<Term> {
        let function = self.evaluate(function, names)?;
        let positional = self.spread(arguments, names)?;
        let named =
            keywords.iter().map(|(name, value)| Ok((&**name, self.evaluate(value, names)?)));
        let named = named.collect::<Result<_>>()?;
        self.call(&function, positional, named)
    }

    fn spread(&mut self, elements: &[Expr], names: &Names) -> Result<Vec<Term>> {
        let mut items = Vec::new();
        for element in elements {
            if let Expr::Starred(source) = element {
                let source = self.evaluate(source, names)?;
                items.extend(self.items(&source)?);
            } else {
                items.push(self.evaluate(element, names)?);
            }
        }
        Ok(items)
    }

    fn display(&mut self, into: Collection, elements: &[Expr], names: &Names) -> Result<Term> {
        if into != Collection::Dict {
            return self.spread(elements, names).and_then(|items| self.collect(into, items));
        }
        let mut pairs = Vec::new();
        for element in elements {
            let Expr::Starred(source) = element else {
                pairs.push(self.evaluate(element, names)?);
                continue;
            };
            let source = self.evaluate(source, names)?;
            match self.pairs_of_dict(&source)? {
                Some(more) => pairs.extend(more),
                None => {
                    raise!(TypeError, "'{}' object is not a mapping", self.type_name(&source)?)
                }
            }
        }
        self.collect(into, pairs)
    }

    pub fn collect(&mut self, into: Collection, items: Vec<Term>) -> Result<Term> {
        match into {
            Collection::List => Ok(Term::list(items)),
            Collection::Tuple => Ok(Term::tuple(items)),
            Collection::Set => self.hashed(Kind::Set, items),
            Collection::Dict => self.hashed(Kind::Dict, items),
        }
    }

    /// `is_final` says that the text is only to be read; see [`Evaluator::text`].
    pub fn f_string(&mut self, tree: &Expr, names: &Names, is_final: bool) -> Result<String> {
        match tree {
            Expr::Joined(parts) => {
                parts.iter().map(|part| self.f_string(part, names, is_final)).collect()
            }
            Expr::Formatted { value, conversion, spec } => {
                let value = self.evaluate(value, names)?;
                let spec = self.f_string(spec, names, false)?;
                let value = match conversion {
                    ConversionFlag::None => value,
                    flag => self.text(&value, *flag, is_final)?.into(),
                };
                self.format(&value, &spec, is_final)
            }
            _ => self
                .evaluate(tree, names)
                .and_then(|term| self.text(&term, ConversionFlag::Str, false)),
        }
    }

    /// A private name as the compiler would have changed it inside the frame's class.
    pub fn mangled<'n>(&self, name: &'n str) -> std::borrow::Cow<'n, str> {
        let is_private = name.starts_with("__") && !name.ends_with("__");
        let class = self.frame.filter(|_| is_private).and_then(|frame| {
            // In a qualified name, `<locals>` follows each function and nothing else.
            let parts = Vec::from_iter(frame.code.qualname.split('.'));
            let is_class = |pair: &&[&str]| !pair[0].starts_with('<') && pair[1] != "<locals>";
            let own = parts.last().filter(|last| !frame.is_function() && !last.starts_with('<'));
            own.copied().or(parts.windows(2).rfind(is_class).map(|pair| pair[0]))
        });
        class
            .map_or(name.into(), |class| format!("_{}{name}", class.trim_start_matches('_')).into())
    }

    fn variable(&mut self, name: &str) -> Result<Term> {
        let Some(frame) = self.frame else {
            refuse!(NotFound, "`{name}` has no frame to be found in")
        };
        let name = &*self.mangled(name);
        let binding = frame.binding(name)?;
        if let Some(term) = binding.as_ref().and_then(|binding| self.take(binding)) {
            return Ok(term);
        }
        if binding.is_none_or(|binding| binding.marks.omitted.is_some()) {
            refuse!(NotRecorded, "`{name}` may be among the variables that were not recorded");
        }
        if frame.declares(name) {
            refuse!(NotFound, "`{name}` has no value at this step");
        }
        if let Some(builtin) = builtins::named(name) {
            return Ok(builtin);
        }
        let scopes = [frame.locals()?, frame.globals()?];
        let known = scopes.iter().flat_map(|scope| &scope.variables);
        match closest(name, known.map(|variable| variable.name.as_str())) {
            Some(meant) => refuse!(
                NotFound,
                "there is no variable `{name}`; did you mean `{}`?",
                crate::text::inert(meant)
            ),
            None => refuse!(NotFound, "there is no variable `{name}`; `locals` lists them"),
        }
    }

    pub fn type_name(&self, term: &Term) -> Result<String> {
        Ok(match term {
            Term::Value(value) => {
                return Ok(crate::text::inert(&self.state.view(value)?.type_name()));
            }
            Term::Container(container) => container.type_name(),
            Term::View(side, dict) => {
                let prefix = if self.is_ordered(dict)? { "o" } else { "" };
                return Ok(format!("{prefix}{}", side.type_name()));
            }
            Term::Range(_) => "range",
            Term::Slice(_) => "slice",
            Term::Class(_) => "type",
            Term::Function(_) | Term::Method(..) => "builtin_function_or_method",
            Term::Lambda(..) => "function",
            Term::Iterator(iterator) => iterator.type_name,
        }
        .into())
    }

    fn is_ordered(&self, dict: &Container) -> Result<bool> {
        let Storage::Recorded(_, object) = &dict.store else { return Ok(false) };
        self.inherits(&self.class_of(object)?, "collections.OrderedDict")
    }

    pub fn truth(&mut self, term: &Term) -> Result<bool> {
        Ok(match self.open_for(Reliance::Keys, term, &["__bool__", "__len__"])? {
            Term::Value(Value::None) => false,
            Term::Value(Value::Bool(truth)) => truth,
            Term::Value(Value::Int(number)) => number != 0,
            Term::Value(Value::Float(number)) => number != 0.0,
            Term::Value(Value::Str(text) | Value::Bytes(text)) => !text.is_empty(),
            Term::Container(container) | Term::View(_, container) => {
                container.occupied().next().is_some() || container.length()? > 0
            }
            Term::Range(range) => range.length() > 0,
            _ => true,
        })
    }
}
