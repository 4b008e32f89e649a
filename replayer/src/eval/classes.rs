//! Decides whether an operation on a recorded object would run code that cannot run here.

use std::sync::Arc;

use ttd_format::object::{Kind, class, field};
use ttd_format::{ObjectId, label};

use super::builtins::is_among;
use super::evaluator::Evaluator;
use super::term::{Container, Range, Side, Storage, Term};
use crate::error::{Result, raise, refuse};
use crate::state::{Binding, View};
use crate::store::{Description, Object, Value};
use crate::syntax::{self, Expr};
use crate::text::inert;

const REDACTED: &str =
    "the answer depends on a redacted secret or path, which the trace does not hold";

/// A class's dict is recorded only if the program defined the class. These others are understood:
/// each with the special methods in which it differs from its built-in layout.
const UNDERSTOOD: &[(&str, &str)] = &[
    ("object int float str bytes list tuple dict set frozenset type module function", ""),
    ("cell", "eq ne lt le gt ge hash"),
    (
        "generator coroutine async_generator dict_keys dict_values dict_items mappingproxy",
        "repr str",
    ),
    (
        "abc.ABC abc.ABCMeta typing.Generic typing.Protocol enum.ReprEnum enum.IntEnum enum.StrEnum enum.Enum",
        "",
    ),
    ("enum.EnumType", "len iter reversed contains getitem getattr repr"),
    (
        "enum.Flag enum.IntFlag",
        "bool len iter contains or ror and rand xor rxor invert repr str format",
    ),
    ("bytearray", "add radd mul rmul mod getitem hash repr str getattr"),
    ("types.SimpleNamespace", "eq ne hash"),
    ("collections.deque", "add radd mul rmul"),
    ("collections.defaultdict", "missing or ror"),
    ("collections.OrderedDict", "eq ne or ror"),
    ("collections.Counter", "eq ne lt le gt ge add sub or and pos neg"),
];

/// What numpy's strings leave to `str` and `bytes`.
const TEXT_METHODS: &str = "__eq__ __ne__ __lt__ __le__ __gt__ __ge__ __hash__ __contains__ __len__ \
    __bool__ __iter__";

/// How much of a dict a result will rest on.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Reliance {
    Whole,
    /// Which keys it has.
    Keys,
    /// The entries that [`Evaluator::find`] will be asked for.
    Entries,
}

/// A recorded class.
pub(super) struct Class {
    pub id: ObjectId,
    pub object: Arc<Object>,
}

impl Class {
    pub fn text(&self, item: usize) -> String {
        inert(&self.object.item(item).as_name().unwrap_or("?".into()))
    }

    /// As its `repr` has it.
    pub fn full_name(&self) -> String {
        match &*self.text(class::MODULE) {
            "builtins" => self.text(class::QUALNAME),
            module => format!("{module}.{}", self.text(class::QUALNAME)),
        }
    }

    pub fn dict(&self) -> Option<ObjectId> {
        self.object.field(field::DICT).as_object()
    }

    /// Whose `__repr__` it has, then the fields that this shows.
    pub fn style(&self) -> String {
        self.object.field(field::VALUE).as_name().unwrap_or_default().into()
    }

    fn is_built_in(&self) -> bool {
        let module = self.object.item(class::MODULE);
        self.dict().is_none() && matches!(module, Value::Str(name) if **name == *b"builtins")
    }

    /// Whether it is not the program's own, and comes from one of these packages.
    pub fn is_from(&self, packages: &str) -> bool {
        let module = self.text(class::MODULE);
        self.dict().is_none() && is_among(packages, module.split('.').next().unwrap_or_default())
    }

    /// Whether the evaluator itself knows what its methods do.
    pub fn is_understood(&self) -> bool {
        self.dict().is_none() && self.differences().is_some()
    }

    fn differences(&self) -> Option<&'static str> {
        let name = self.full_name();
        let row = UNDERSTOOD.iter().find(|(names, _)| names.split(' ').any(|it| it == name));
        let is_exception = || self.is_built_in() && super::builtins::is_exception(&name);
        row.map(|row| row.1).or_else(|| is_exception().then_some(""))
    }
}

/// Where the search for a special method ends.
pub(super) enum ClassLookup {
    Absent,
    Defined(Class, Binding),
    /// In this class, as far as can be told without its dict.
    Perhaps(Class),
}

impl Evaluator<'_> {
    pub(super) fn class(&self, id: ObjectId) -> Result<Class> {
        Ok(Class { id, object: self.state.object(id)? })
    }

    pub(super) fn class_of(&self, object: &Object) -> Result<Class> {
        let Some(id) = object.field(field::CLASS).as_object() else {
            refuse!(NotRecorded, "the answer depends on an object that was not recorded")
        };
        self.class(id)
    }

    pub(super) fn mro(&self, class: &Class) -> Result<Vec<Class>> {
        let mro = class.object.item(class::MRO).as_object().map(|id| self.state.object(id));
        let Some(mro) = mro.transpose()?.filter(|mro| !mro.shallow) else {
            refuse!(NotRecorded, "the bases of `{}` were not recorded", class.text(class::NAME))
        };
        mro.items.iter().filter_map(Value::as_object).map(|id| self.class(id)).collect()
    }

    pub(super) fn inherits(&self, class: &Class, name: &str) -> Result<bool> {
        Ok(self.mro(class)?.iter().any(|base| base.dict().is_none() && base.full_name() == name))
    }

    /// Follows the method resolution order.
    pub(super) fn search(&mut self, class: &Class, name: &str) -> Result<ClassLookup> {
        let special = name.strip_circumfix("__", "__");
        for base in self.mro(class)? {
            if let Some(dict) = base.dict() {
                let binding = self.state.entry_named(dict, name)?;
                if self.take(&binding).is_some() {
                    return Ok(ClassLookup::Defined(base, binding));
                } else if binding.marks.omitted.is_some() {
                    return Ok(ClassLookup::Perhaps(base));
                }
            } else if base
                .differences()
                .is_none_or(|all| all.split(' ').any(|it| Some(it) == special))
            {
                return Ok(ClassLookup::Perhaps(base));
            }
        }
        Ok(ClassLookup::Absent)
    }

    /// Refuses unless the class leaves each of these special methods to its built-in layout.
    pub(super) fn require_built_in(&mut self, class: &Class, methods: &[&str]) -> Result<()> {
        let is_plain = matches!(class.object.item(class::NAME), Value::Str(name)
            if matches!(&**name, b"list" | b"tuple" | b"dict" | b"set"));
        if is_plain && class.is_built_in() {
            return Ok(());
        }
        for method in methods {
            match self.search(class, method)? {
                ClassLookup::Absent => {}
                ClassLookup::Defined(base, binding) if binding.value == Value::None => {
                    raise!(TypeError, "`{}.{method}` is None", base.text(class::QUALNAME))
                }
                ClassLookup::Defined(base, _) => {
                    refuse!(
                        NeedsCode,
                        "this needs `{}.{method}`, and replay runs no code",
                        base.text(class::QUALNAME)
                    )
                }
                ClassLookup::Perhaps(base) => {
                    refuse!(
                        NeedsCode,
                        "this may need `{}.{method}`, and replay runs no code",
                        base.full_name()
                    )
                }
            }
        }
        Ok(())
    }

    /// The built-in value on which an operation works, if these special methods are built in.
    /// An object that has no such value stays as it is.
    pub fn open(&mut self, term: &Term, methods: &[&str]) -> Result<Term> {
        self.open_for(Reliance::Whole, term, methods)
    }

    /// As [`Self::open`], taking on no more of a dict's doubt than bears on the result.
    pub(super) fn open_for(
        &mut self,
        reliance: Reliance,
        term: &Term,
        methods: &[&str],
    ) -> Result<Term> {
        let Term::Value(value) = term else { return Ok(term.clone()) };
        let needs = |class: &str| match methods.first() {
            Some(method) => {
                refuse!(
                    NeedsCode,
                    "this needs `{}.{method}`, and replay runs no code",
                    inert(class)
                )
            }
            None => Ok(term.clone()),
        };
        match value {
            Value::Str(text) | Value::Bytes(text) if label::is_environment(text) => refuse!(
                Redacted,
                "the answer depends on an environment variable, whose value is redacted here; \
                 the trace has it only where recorded code took it out"
            ),
            _ if value.is_redacted() => refuse!(Redacted, "{REDACTED}"),
            Value::Object(id) => self.open_object(*id, reliance, methods),
            Value::Long { .. } => match self.state.view(value)? {
                View::Plain(value, marks) if marks.is_exact() => Ok(value.into()),
                View::Plain(_, marks) if marks.redacted => refuse!(Redacted, "{REDACTED}"),
                _ => refuse!(
                    NotRecorded,
                    "the answer depends on a part of a text that was not recorded"
                ),
            },
            Value::Described(described) if is_numpy_text(described) => {
                match parse_text(&described.repr) {
                    Some(text) if methods.iter().all(|it| is_among(TEXT_METHODS, it)) => {
                        Ok(text.into())
                    }
                    Some(_) => needs(&described.class),
                    None => refuse!(Limit, "this numpy string is too long to be evaluated"),
                }
            }
            Value::Described(described) => parse_range(&described.repr)
                .map_or_else(|| needs(&described.class), |range| Ok(Term::Range(range))),
            // A shared copy may drop texts.
            Value::Foreign(class) if matches!(&**class, "str" | "bytes") => {
                refuse!(NotRecorded, "the answer depends on a text that was not recorded")
            }
            // It may derive from `str`, `tuple` or anything else.
            Value::Foreign(class) if methods.is_empty() => refuse!(
                NotRecorded,
                "the answer depends on a {}, of which only the type's name was recorded",
                inert(class)
            ),
            Value::Foreign(class) => needs(class),
            Value::Unbound => {
                refuse!(NotRecorded, "the answer depends on a value that was not recorded")
            }
            _ => Ok(term.clone()),
        }
    }

    fn open_object(&mut self, id: ObjectId, reliance: Reliance, methods: &[&str]) -> Result<Term> {
        let object = self.state.object(id)?;
        let class = self.class_of(&object)?;
        self.require_built_in(&class, methods)?;
        match object.kind {
            kind @ (Kind::List
            | Kind::Tuple
            | Kind::Deque
            | Kind::Set
            | Kind::FrozenSet
            | Kind::Dict) => {
                self.read(id);
                self.uncertain |= match (kind, reliance) {
                    (Kind::Dict, Reliance::Entries) => false,
                    (Kind::Dict, Reliance::Keys) => self.state.are_keys_uncertain(id)?,
                    _ => self.state.marks(id, &object)?.uncertain,
                };
                return Ok(Term::Container(Container {
                    kind,
                    store: Storage::Recorded(id, object),
                }));
            }
            Kind::Scalar => {
                return self.nested(|this| this.open(&object.field(field::VALUE).into(), methods));
            }
            Kind::ByteArray => {
                let view = self.view(id)?;
                if view.marks.redacted {
                    refuse!(Redacted, "{REDACTED}");
                }
                if view.marks.omitted.is_some() {
                    refuse!(
                        NotRecorded,
                        "the answer depends on a part of a bytearray that was not recorded"
                    );
                }
                return Ok(Value::Bytes(view.bytes().collect()).into());
            }
            Kind::Class => {
                // Instances of these are recorded without their class, which is known by name.
                let class = Class { id, object };
                if class.dict().is_none()
                    && matches!(&*class.text(class::MODULE), "builtins" | "decimal" | "datetime")
                {
                    return Ok(Term::Class(class.full_name().into()));
                }
            }
            Kind::Other if class.is_built_in() => {
                let name = class.full_name();
                let side = [Side::Keys, Side::Values, Side::Items]
                    .into_iter()
                    .find(|side| side.type_name() == name);
                if side.is_some() || name == "mappingproxy" {
                    let mapping = self.view(id)?.attr("mapping").cloned().unwrap_or_default();
                    let (reliance, methods) = if side.is_some() {
                        (Reliance::Whole, &[][..])
                    } else {
                        (reliance, methods)
                    };
                    return Ok(
                        match (
                            side,
                            self.nested(|this| this.open_for(reliance, &mapping.into(), methods))?,
                        ) {
                            (Some(side), Term::Container(dict)) if dict.kind == Kind::Dict => {
                                Term::View(side, dict)
                            }
                            (_, mapping) => mapping,
                        },
                    );
                }
            }
            _ => {}
        }
        Ok(Value::Object(id).into())
    }

    pub(super) fn type_of(&mut self, term: &Term) -> Result<Term> {
        if let Some(id) = term.as_object() {
            let object = self.state.object(id)?;
            self.read(id);
            return Ok(Value::Object(self.class_of(&object)?.id).into());
        }
        let name = self.type_name(term)?;
        Ok(Term::Class(match (term, &*name) {
            (Term::Value(Value::Described(_)), "Decimal") => "decimal.Decimal".into(),
            (
                Term::Value(Value::Described(_)),
                "date" | "datetime" | "time" | "timedelta" | "timezone",
            ) => format!("datetime.{name}").into(),
            (Term::Value(Value::Described(_)), "range" | "complex" | "ellipsis") => name.into(),
            (Term::Value(Value::Described(_) | Value::Foreign(_) | Value::Unbound), _) => {
                refuse!(NotRecorded, "the class `{name}` was recorded by its name alone")
            }
            (Term::Iterator(_), "iterator") => {
                refuse!(Unsupported, "the type of this iterator is not known")
            }
            _ => name.into(),
        }))
    }

    pub(super) fn as_class(&self, term: &Term) -> Result<Option<Class>> {
        let class = term.as_object().map(|id| self.class(id)).transpose()?;
        Ok(class.filter(|class| class.object.kind == Kind::Class))
    }
}

pub(super) fn is_numpy_text(described: &Description) -> bool {
    matches!(&*described.class, "str_" | "bytes_")
}

/// From `np.str_('cat')`, or from the bare literal that numpy 1 writes.
fn parse_text(repr: &str) -> Option<Value> {
    let literal =
        repr.strip_prefix("np.").and_then(|call| call.split_once('(')?.1.strip_suffix(')'));
    match &syntax::parse_expression(literal.unwrap_or(repr)).ok()? {
        Expr::Constant(text @ (Value::Str(_) | Value::Bytes(_))) => Some(text.clone()),
        _ => None,
    }
}

fn parse_range(repr: &str) -> Option<Range> {
    let mut parts = repr.strip_circumfix("range(", ')')?.split(", ").map(str::parse);
    let (start, stop) = (parts.next()?.ok()?, parts.next()?.ok()?);
    let step = parts.next().unwrap_or(Ok(1)).ok()?;
    (step != 0).then_some(Range { start, stop, step })
}
