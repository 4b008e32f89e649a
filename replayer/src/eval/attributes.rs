//! `owner.name`, in the order in which Python looks.

use std::sync::Arc;

use ttd_format::ObjectId;
use ttd_format::object::{Kind, class, field};

use super::classes::{Class, ClassLookup};
use super::evaluator::Evaluator;
use super::term::{NONE, Term};
use super::{children, methods};
use crate::error::{Result, raise, refuse};
use crate::state::{Binding, ObjectView, ValuePlace, element};
use crate::store::Value;

/// An attribute's value, if it has one, and where it is or would be kept.
pub(super) type Attribute = (Option<Term>, Option<ValuePlace>);

impl Evaluator<'_> {
    pub fn required_attribute(&mut self, owner: &Term, name: &str) -> Result<Term> {
        match self.attribute(owner, name)?.0 {
            Some(term) => Ok(term),
            None => raise!(
                AttributeError,
                "'{}' object has no attribute '{name}'",
                self.type_name(owner)?
            ),
        }
    }

    pub(super) fn attribute(&mut self, owner: &Term, name: &str) -> Result<Attribute> {
        let term = match (owner, name) {
            (_, "__class__") => self.type_of(owner)?,
            (Term::Value(Value::Object(id)), _) => return self.recorded_attribute(*id, name),
            (Term::Class(class), "__name__" | "__qualname__") => {
                class.rsplit('.').next().unwrap_or(class).into()
            }
            (Term::Value(Value::None), _) if !name.starts_with("__") => return Ok((None, None)),
            _ => match (self.open(owner, &[])?, name) {
                (Term::Range(range), "start") => range.start.into(),
                (Term::Range(range), "stop") => range.stop.into(),
                (Term::Range(range), "step") => range.step.into(),
                (opened, _) if methods::exists(&opened, name) => {
                    Term::Method(Arc::new(opened), name.into())
                }
                _ => return self.unsupported(owner, name),
            },
        };
        Ok((Some(term), None))
    }

    fn unsupported<T>(&self, owner: &Term, name: &str) -> Result<T> {
        refuse!(
            Unsupported,
            "`{}.{name}` does not exist, or cannot be evaluated in a recording",
            self.type_name(owner)?
        )
    }

    fn recorded_attribute(&mut self, id: ObjectId, name: &str) -> Result<Attribute> {
        let view = self.state.view_object(id)?;
        let (class, owner) = (self.class_of(&view.object)?, Term::from(Value::Object(id)));
        let dict = view.object.field(field::DICT).as_object();
        self.read(id);
        if name == "__dict__" {
            return Ok((Some(self.vars(&owner)?), None));
        }
        match (view.kind(), dict) {
            (Kind::Class, _) => return self.class_attribute(&self.class(id)?, name),
            (Kind::Module, None) if name == "__name__" => {
                return Ok((Some(view.value().into()), None));
            }
            (Kind::Module, None) => refuse!(
                NotRecorded,
                "the contents of {} were not recorded",
                self.state.render(&Value::Object(id), 80)?
            ),
            (Kind::Module, Some(dict)) => {
                let binding = self.state.entry_named(dict, name)?;
                let has_hook = || {
                    Ok::<_, crate::error::Error>(
                        self.state.entry_named(dict, "__getattr__")?.value.is_bound(),
                    )
                };
                if !binding.value.is_bound() && (binding.marks.omitted.is_some() || has_hook()?) {
                    return self.unsupported(&owner, name);
                }
                return Ok((self.take(&binding), Some(binding.place(name))));
            }
            _ => {}
        }
        if let ClassLookup::Defined(..) = self.search(&class, "__getattribute__")? {
            self.require_built_in(&class, &["__getattribute__"])?;
        }
        let inherited = self.search(&class, name)?;
        let mut is_slot = false;
        if let ClassLookup::Defined(base, binding) = &inherited {
            match &*self.type_name(&(&binding.value).into())? {
                "member_descriptor" if view.kind() != Kind::Tuple => is_slot = true,
                "_tuplegetter" => return self.tuple_field(&view, base, name),
                _ if self.has_method(&binding.value, "__set__")? => {
                    return self.runs_code(base, name);
                }
                _ => {}
            }
        }
        let place = Some(ValuePlace::Attribute { object: id, name: name.into() });
        if name == "dtype" && element::dtype(&view).is_some() {
            return self.unsupported(&owner, name);
        }
        if let Some(value) = view.attr(name) {
            self.view(id)?;
            let shape = (name == "shape").then(|| children::shape(&view)).flatten();
            return Ok((Some(shape.unwrap_or_else(|| value.into())), place));
        }
        if view.object.shallow || view.dict.is_some() && view.marks.omitted.is_some() {
            refuse!(
                NotRecorded,
                "the attributes of this {} were not recorded",
                self.type_name(&owner)?
            );
        }
        self.view(id)?;
        match inherited {
            ClassLookup::Defined(base, binding) if !is_slot => {
                return self.class_value(&base, &binding, name, false);
            }
            ClassLookup::Defined(..) => {}
            _ if view.kind() == Kind::Tuple
                && class.style().split(' ').skip(1).any(|it| it == name) =>
            {
                return self.tuple_field(&view, &class, name);
            }
            ClassLookup::Perhaps(base) if !base.full_name().starts_with("enum.") => {
                return self.runs_code(&base, name);
            }
            _ => {
                if let Some(term) = self.built_in_attribute(&view, &class, name)? {
                    return Ok((Some(term), None));
                }
            }
        }
        self.require_built_in(&class, &["__getattr__"])?;
        Ok((None, place))
    }

    /// What the understood classes provide. `None` only if they are known to lack it.
    fn built_in_attribute(
        &mut self,
        view: &ObjectView,
        class: &Class,
        name: &str,
    ) -> Result<Option<Term>> {
        let owner = Term::from(Value::Object(view.id));
        let is_enum = self.inherits(class, "enum.Enum")?;
        if let Some(value) =
            view.attr(&format!("_{name}_")).filter(|_| is_enum && matches!(name, "name" | "value"))
        {
            return Ok(Some(value.into()));
        }
        if view.kind() == Kind::Exception && matches!(name, "__cause__" | "__context__") {
            return Ok(Some(NONE));
        }
        let opened = self.open(&owner, &[])?;
        let is_method = methods::exists(&opened, name) && view.kind() != Kind::ByteArray;
        if is_method || name == "most_common" && self.inherits(class, "collections.Counter")? {
            return Ok(Some(Term::Method(Arc::new(opened), name.into())));
        }
        if view.kind() != Kind::Instance || is_enum || name.starts_with("__") {
            return self.unsupported(&owner, name);
        }
        Ok(None)
    }

    fn tuple_field(&mut self, view: &ObjectView, class: &Class, name: &str) -> Result<Attribute> {
        let index = match class
            .dict()
            .map(|dict| self.state.entry_named(dict, "_fields"))
            .transpose()?
        {
            Some(fields) if fields.value.is_bound() => {
                let is_wanted = |field: &Term| matches!(field, Term::Value(it) if it.as_name().as_deref() == Some(name));
                self.items(&fields.value.into())?.iter().position(is_wanted)
            }
            _ => class
                .style()
                .split(' ')
                .skip(1)
                .position(|field| field == name)
                .filter(|_| class.style().starts_with("namedtuple")),
        };
        let Some(index) = index else { return self.runs_code(class, name) };
        let tuple = self.open(&Value::Object(view.id).into(), &[])?;
        Ok((
            Some(self.subscript(&tuple, &index.into())?),
            Some(ValuePlace::Index { sequence: view.id, index }),
        ))
    }

    fn class_attribute(&mut self, class: &Class, name: &str) -> Result<Attribute> {
        let labels = [
            ("__name__", class::NAME),
            ("__qualname__", class::QUALNAME),
            ("__module__", class::MODULE),
            ("__mro__", class::MRO),
        ];
        if let Some((_, item)) = labels.iter().find(|(label, _)| *label == name) {
            return Ok((Some(class.object.item(*item).into()), None));
        }
        let meta = self.class_of(&class.object)?;
        self.require_built_in(&meta, &["__getattribute__"])?;
        if let ClassLookup::Defined(base, binding) = self.search(&meta, name)?
            && self.has_method(&binding.value, "__set__")?
        {
            return self.runs_code(&base, name);
        }
        // Some versions of Python hide an enum's members behind descriptors.
        if let ClassLookup::Defined(_, members) = self.search(class, "_member_map_")?
            && self.contains(&(&members.value).into(), &name.into())?
        {
            return Ok((Some(self.subscript(&members.value.into(), &name.into())?), None));
        }
        match self.search(class, name)? {
            ClassLookup::Defined(base, binding) => self.class_value(&base, &binding, name, true),
            _ => refuse!(
                NotRecorded,
                "`{}.{name}` does not exist, or was not recorded",
                class.text(class::QUALNAME)
            ),
        }
    }

    fn class_value(
        &mut self,
        base: &Class,
        binding: &Binding,
        name: &str,
        on_class: bool,
    ) -> Result<Attribute> {
        let term = Term::from(&binding.value);
        let is_unchanged = on_class && matches!(&*self.type_name(&term)?, "function" | "property");
        if !is_unchanged && self.has_method(&binding.value, "__get__")? {
            return self.runs_code(base, name);
        }
        Ok((Some(term), Some(binding.place(name))))
    }

    fn runs_code<T>(&self, class: &Class, name: &str) -> Result<T> {
        let (class, is) = match class.dict() {
            Some(_) => (class.text(class::QUALNAME), "is"),
            None => (class.full_name(), "may be"),
        };
        refuse!(NeedsCode, "`{class}.{name}` {is} a property or a method, and replay runs no code")
    }

    /// Whether a class attribute has, or may have, a descriptor's `__get__` or `__set__`.
    fn has_method(&mut self, value: &Value, method: &str) -> Result<bool> {
        let Some(id) = value.as_object() else { return Ok(matches!(value, Value::Foreign(_))) };
        let object = self.state.object(id)?;
        let class = self.class_of(&object)?;
        Ok(match &*class.full_name() {
            "function" | "classmethod" | "staticmethod" | "functools.cached_property" => {
                method == "__get__"
            }
            _ => match self.search(&class, method)? {
                ClassLookup::Absent => false,
                ClassLookup::Defined(..) => true,
                ClassLookup::Perhaps(base) => !matches!(
                    &*base.text(class::MODULE),
                    "re" | "logging" | "pathlib" | "fractions" | "uuid"
                ),
            },
        })
    }

    pub(super) fn vars(&mut self, owner: &Term) -> Result<Term> {
        let Some(id) = owner.as_object() else {
            raise!(TypeError, "vars() argument must have __dict__ attribute")
        };
        let view = self.view(id)?;
        if view.dict.is_some() {
            return Ok(view.object.field(field::DICT).into());
        }
        if view.marks.omitted.is_some() || view.kind() == Kind::Other {
            refuse!(
                NotRecorded,
                "the attributes of this {} were not recorded",
                self.type_name(owner)?
            );
        }
        let class = self.class_of(&view.object)?;
        let mut pairs = Vec::new();
        for (name, value) in view.attrs() {
            let is_slot = matches!(self.search(&class, &name)?, ClassLookup::Defined(_, binding)
                if self.type_name(&(&binding.value).into())? == "member_descriptor");
            if is_slot {
                refuse!(Unsupported, "`vars` is not supported for a class with `__slots__`");
            }
            pairs.push(Term::tuple(vec![(&*name).into(), value.into()]));
        }
        self.hashed(Kind::Dict, pairs)
    }
}
