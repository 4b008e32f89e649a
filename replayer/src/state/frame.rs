//! A frame at one step: where it is, and its variables.

use ttd_format::meta::{Code, Position};
use ttd_format::object::{Kind, field};
use ttd_format::{FrameId, ObjectId, Value as Raw};

use super::doubts::is_doubted;
use super::{Marks, State, ValuePlace};
use crate::error::Result;
use crate::store::{Activation, GLOBALS, NAMESPACE, SLOTS, Timeline, Value};

/// `CO_OPTIMIZED`: the code is a function's, not a module's or a class body's.
const OPTIMIZED: u32 = 0x1;
/// `CO_GENERATOR`, `CO_COROUTINE` and `CO_ASYNC_GENERATOR`.
const RESUMABLE: u32 = 0x20 | 0x80 | 0x200;

#[derive(Clone, Copy)]
pub struct Frame<'a> {
    pub id: FrameId,
    pub code: &'a Code,
    /// The index of its current instruction.
    pub at: u32,
    state: &'a State,
    activation: &'a Activation,
}

/// A Python frame of code that was not selected.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct UnrecordedFrame {
    pub file: String,
    pub function: String,
    pub line: Option<u32>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Variable {
    pub name: String,
    pub value: Value,
    /// Its cell or namespace is uncertain, so the name may be bound to something else by now.
    pub uncertain: bool,
}

/// Bound variables, in order.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Scope {
    pub variables: Vec<Variable>,
    /// Unless these are exact, there may be more variables.
    pub marks: Marks,
}

impl Variable {
    pub(crate) fn is_dunder(&self) -> bool {
        self.name.starts_with("__") && self.name.ends_with("__")
    }
}

impl Scope {
    pub fn get(&self, name: &str) -> Option<&Variable> {
        self.variables.iter().find(|variable| variable.name == name)
    }
}

/// What a name holds, which may be nothing, and where.
pub(crate) struct Binding {
    pub home: Home,
    pub value: Value,
    pub marks: Marks,
}

#[derive(Clone, Copy)]
pub(crate) enum Home {
    Slot(FrameId, usize),
    Cell(ObjectId),
    Dict(ObjectId),
}

impl Binding {
    pub fn place(&self, name: &str) -> ValuePlace {
        match self.home {
            Home::Slot(frame, slot) => ValuePlace::Slot { frame, slot },
            Home::Cell(cell) => ValuePlace::Cell(cell),
            Home::Dict(dict) => ValuePlace::Key { dict, key: Value::Str(name.as_bytes().into()) },
        }
    }
}

impl State {
    /// One name of a namespace, with the marks that bear on that name alone.
    pub(crate) fn entry_named(&self, id: ObjectId, name: &str) -> Result<Binding> {
        let dict = self.object(id)?;
        let is_named = |key: &Value| matches!(key, Value::Str(key) if **key == *name.as_bytes());
        let Some((item, _, value)) = dict.numbered_entries().find(|(_, key, _)| is_named(key))
        else {
            let mut marks = self.marks(id, &dict)?;
            if dict.kind != Kind::Dict {
                marks.omitted = Some(crate::state::Omitted::Unknown);
            }
            marks.uncertain = marks.uncertain && self.are_keys_uncertain(id)?;
            return Ok(Binding { home: Home::Dict(id), value: Value::Unbound, marks });
        };
        let marks = Marks::doubted(self.is_entry_uncertain(id, item)?);
        Ok(Binding { home: Home::Dict(id), value: value.clone(), marks })
    }
}

/// pytest rewrites assertions with names such as `@py_assert1`, which no source has.
fn is_pytest_temporary(name: &str) -> bool {
    name.starts_with("@py")
}

impl<'a> Frame<'a> {
    pub(crate) fn new(state: &'a State, activation: &'a Activation) -> Result<Self> {
        let code = state.timeline().code(activation.code)?;
        let at = activation.at.unwrap_or(code.entry);
        Ok(Self { id: activation.id, code, at, state, activation })
    }

    pub fn timeline(&self) -> &'a Timeline {
        self.state.timeline()
    }

    /// The text of its file, if that was recorded.
    pub fn source(&self) -> Result<Option<&'a str>> {
        self.timeline().source(self.code)
    }

    pub fn position(&self) -> Position {
        self.code.position(self.at)
    }

    /// `None` at an instruction that the compiler gave no line, and 0 at a module's start.
    pub fn line(&self) -> Option<u32> {
        self.position().line
    }

    /// At an exception, the bytes of a source line that failed or that made the failing call.
    pub fn underline(&self, line: u32, text: &str) -> Option<std::ops::Range<usize>> {
        let is_failing = self.state.event() == crate::store::Event::Raise;
        underline(self.position(), line, text).filter(|_| is_failing)
    }

    pub fn is_function(&self) -> bool {
        self.code.flags & OPTIMIZED != 0
    }

    /// Whether it is a generator's or a coroutine's.
    pub fn is_resumable(&self) -> bool {
        self.code.flags & RESUMABLE != 0
    }

    /// The frames between its recorded caller and it, outermost first.
    pub fn unrecorded_callers(&self) -> Result<Vec<UnrecordedFrame>> {
        let listed = self.activation.outside.and_then(|at| self.state.machine.outsides.get(at));
        let frames = listed.map_or(&[][..], |values| values.as_chunks().0);
        let describe = |&[file, function, line]: &[Raw; 3]| {
            Ok(UnrecordedFrame {
                file: self.text(file)?.unwrap_or_default(),
                function: self.text(function)?.unwrap_or_default(),
                line: self.resolve(line)?.as_count().and_then(|line| line.try_into().ok()),
            })
        };
        frames.iter().map(describe).collect()
    }

    /// The C function that it is calling.
    pub fn native_callee(&self) -> Result<Option<String>> {
        self.text(self.activation.native)
    }

    /// The asyncio task, and its name, of which this is the outermost recorded frame.
    pub fn task(&self) -> Result<Option<(Value, String)>> {
        let Some([task, name]) = self.activation.task else { return Ok(None) };
        Ok(Some((self.resolve(task)?, self.text(name)?.unwrap_or_default())))
    }

    pub(crate) fn globals_id(&self) -> Option<ttd_format::ObjectId> {
        self.variable(GLOBALS).ok()?.as_object()
    }

    pub fn globals(&self) -> Result<Scope> {
        self.namespace(self.variable(GLOBALS)?)
    }

    /// With cell and free variables. Those of a module are its globals.
    pub fn locals(&self) -> Result<Scope> {
        let own = self.variable(NAMESPACE)?;
        let is_class_body = own.is_bound();
        let mut scope = match (self.is_function(), is_class_body) {
            (true, _) => Scope::default(),
            (false, true) => self.namespace(own)?,
            (false, false) => self.globals()?,
        };
        let mut seen = rustc_hash::FxHashSet::default();
        for (index, slot) in self.code.slots.iter().enumerate() {
            let (value, marks) = self.slot(index)?;
            scope.marks = scope.marks.or(marks);
            // An inlined comprehension's variable may share its name with a later slot.
            if !value.is_bound() || is_pytest_temporary(&slot.name) || !seen.insert(&slot.name) {
                continue;
            }
            let variable = Variable { name: slot.name.clone(), value, uncertain: marks.uncertain };
            let named = if self.is_function() { &mut [][..] } else { &mut scope.variables[..] };
            match named.iter_mut().find(|named| named.name == slot.name) {
                // A class attribute hides the enclosing function's variable.
                Some(_) if slot.cell && is_class_body => {}
                Some(hidden) => *hidden = variable,
                None => scope.variables.push(variable),
            }
        }
        Ok(scope)
    }

    /// The parameters that are still bound, with their present values.
    pub fn arguments(&self) -> Result<Scope> {
        let mut scope = self.locals()?;
        let parameters = self.code.slots.iter().take(self.code.parameters as usize);
        scope.variables.retain(|bound| parameters.clone().any(|slot| slot.name == bound.name));
        Ok(scope)
    }

    /// Finds a name as the frame's code would, built-ins aside.
    pub fn lookup(&self, name: &str) -> Result<Option<Variable>> {
        let bound = self.binding(name)?.filter(|binding| binding.value.is_bound());
        Ok(bound.map(|Binding { value, marks, .. }| Variable {
            name: name.into(),
            value,
            uncertain: marks.uncertain,
        }))
    }

    /// Where the frame's code finds a name, or else the last place where it would look.
    pub(crate) fn binding(&self, name: &str) -> Result<Option<Binding>> {
        let mut found: Option<Binding> = None;
        for (slot, _) in self.code.slots.iter().enumerate().filter(|(_, slot)| slot.name == name) {
            // An inlined comprehension's variable may share its name with a later slot.
            if found.as_ref().is_none_or(|earlier| !earlier.value.is_bound()) {
                found = Some(self.slot_binding(slot)?);
            }
        }
        if self.is_function() && found.is_some() {
            return Ok(found);
        }
        let found = found.filter(|binding| binding.value.is_bound());
        let own = self.variable(NAMESPACE)?;
        // A class attribute hides the enclosing function's variable.
        let may_be_hidden = found.as_ref().is_none_or(|it| matches!(it.home, Home::Cell(_)));
        if !self.is_function() && own.is_bound() && may_be_hidden {
            let Some(id) = own.as_object() else { return Ok(None) };
            let attribute = self.state.entry_named(id, name)?;
            if attribute.value.is_bound() || attribute.marks.omitted.is_some() {
                return Ok(Some(attribute));
            }
        }
        if found.is_some() {
            return Ok(found);
        }
        self.variable(GLOBALS)?.as_object().map(|id| self.state.entry_named(id, name)).transpose()
    }

    pub fn state(&self) -> &'a State {
        self.state
    }

    /// Whether it is a function with a variable of this name, bound or not.
    pub fn declares(&self, name: &str) -> bool {
        self.is_function() && self.code.slots.iter().any(|slot| slot.name == name)
    }

    /// The value of one of [`Code::slots`], with the marks of its cell.
    pub fn slot(&self, index: usize) -> Result<(Value, Marks)> {
        self.slot_binding(index).map(|binding| (binding.value, binding.marks))
    }

    fn slot_binding(&self, index: usize) -> Result<Binding> {
        let value = self.variable(SLOTS + index)?;
        let may_be_cell = self.code.slots.get(index).is_some_and(|slot| slot.cell);
        if let Some(id) = value.as_object().filter(|_| may_be_cell) {
            let cell = self.state.object(id)?;
            if cell.kind == Kind::Cell {
                let (value, marks) =
                    (cell.field(field::VALUE).clone(), self.state.marks(id, &cell)?);
                return Ok(Binding { home: Home::Cell(id), value, marks });
            }
        }
        Ok(Binding { home: Home::Slot(self.id, index), value, marks: Marks::default() })
    }

    fn namespace(&self, dict: Value) -> Result<Scope> {
        let Some(id) = dict.as_object() else {
            return Ok(Scope { variables: Vec::new(), marks: self.state.view(&dict)?.marks() });
        };
        let dict = self.state.object(id)?;
        let mut marks = self.state.marks(id, &dict)?;
        if dict.kind != Kind::Dict {
            marks.omitted = Some(crate::state::Omitted::Unknown);
        }
        let doubts = self.state.doubts(id, true)?;
        let variables = dict.numbered_entries().filter_map(|(item, key, value)| {
            let uncertain = is_doubted(&doubts, item);
            let name = key.as_name().filter(|name| !is_pytest_temporary(name))?.into_owned();
            Some(Variable { name, value: value.clone(), uncertain })
        });
        Ok(Scope { variables: variables.collect(), marks })
    }

    fn variable(&self, index: usize) -> Result<Value> {
        self.resolve(self.activation.variables.get(index).copied().unwrap_or(Raw::Unbound))
    }

    fn text(&self, raw: Raw) -> Result<Option<String>> {
        Ok(match self.state.view(&self.resolve(raw)?)? {
            crate::state::View::Plain(value, _) => value.as_name().map(Into::into),
            crate::state::View::Object(_) => None,
        })
    }

    fn resolve(&self, raw: Raw) -> Result<Value> {
        self.state.chunk.resolve(raw)
    }
}

/// The bytes of a source line that the failing instruction at `position` stands for.
///
/// As in a traceback, there are none if that is all of a one-line statement.
fn underline(position: Position, line: u32, text: &str) -> Option<std::ops::Range<usize>> {
    let (first, last) = (position.line?, position.end_line?);
    let whole = text.len() - text.trim_start().len()..text.trim_end().len();
    let start = if line == first { position.column? as usize } else { whole.start };
    let end = if line == last { position.end_column? as usize } else { whole.end };
    let part = start..end.min(whole.end);
    let says_something = !part.is_empty() && (part != whole || first != last);
    ((first..=last).contains(&line) && says_something && text.get(part.clone()).is_some())
        .then_some(part)
}
