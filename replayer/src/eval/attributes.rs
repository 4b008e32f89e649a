//! `owner.name`, in the order in which Python looks.

use std::sync::Arc;

use ttd_format::ObjectId;
use ttd_format::object::{Kind, class, field};
use ttd_format::roles::Role;

use super::classes::{Class, ClassLookup, Reliance};
use super::evaluator::Evaluator;
use super::lookup::{Definition, Lookup};
use super::term::{NONE, Term};
use super::{children, methods};
use crate::error::{Result, raise, refuse};
use crate::state::{ObjectView, ValuePlace, element};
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
            (Term::Value(Value::Object(id)), _) => return self.recorded_attribute(*id, name),
            (_, "__class__") => self.type_of(owner)?,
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
        self.read(id);
        let (hook, lookup) = (self.own_lookup(&class)?, self.lookup(&class, name)?);
        let role = lookup.found.as_ref().map(|(_, it)| self.role(it, name)).transpose()?;
        let has_own_lookup = match &hook.found {
            Some((base, _)) if !base.heeds_descriptors() => {
                // A library's mostly passes on what the object holds, as for Django's settings.
                let is_plain = matches!(role, None | Some(Role::Value | Role::Method | Role::Slot));
                let held = view.attr(name).filter(|_| is_plain && base.dict().is_none());
                let Some(value) = held else { return needs(base, "__getattribute__") };
                self.rest_on_attribute(&view, name)?;
                self.uncertain = true;
                return Ok((Some(value.into()), None));
            }
            Some((base, _)) => Some(base),
            None => None,
        };
        // A member is read where C keeps it, whatever else the class may define.
        let member = view.members().find(|(key, _)| key == name).map(|(_, value)| value);
        let is_doubtful = hook.unknown.is_some() || lookup.unknown.is_some();
        self.uncertain |= is_doubtful && member.is_none();
        if matches!(name, "__class__" | "__dict__") && matches!(role, None | Some(Role::Member)) {
            let term = match name {
                "__class__" => self.type_of(&owner)?,
                _ if let (None, Some(base)) = (role, has_own_lookup) => {
                    return needs(base, "__getattribute__");
                }
                _ if role.is_none() && self.knows_all_names(&class)? => {
                    return self.lacking(&class, None);
                }
                _ => self.instance_dict(&view, &class)?,
            };
            return Ok((Some(term), None));
        }
        if view.kind() == Kind::Class {
            return self.class_attribute(&self.class(id)?, name, (lookup, role));
        }
        let place = Some(ValuePlace::Attribute { object: id, name: name.into() });
        let is_shape = |base: &Class| name == "shape" && base.is_from("pandas numpy");
        let own = match (&lookup.found, role) {
            (Some((base, _)), Some(Role::Property)) if is_shape(base) && member.is_some() => member,
            (Some((base, _)), Some(Role::Property)) if base.is_understood() => None,
            (Some((base, it)), Some(Role::Property)) => return runs_code(base, Some(it), name),
            (Some((base, _)), Some(Role::TupleField)) => {
                return self.tuple_field(
                    &view,
                    if base.dict().is_some() { base } else { &class },
                    name,
                );
            }
            _ if view.kind() == Kind::Module => return self.module_attribute(&view, name, lookup),
            (_, Some(Role::Member)) => member,
            _ if let Some(base) = has_own_lookup => return needs(base, "__getattribute__"),
            (_, Some(Role::Slot)) => view.field_named(name),
            (None, _) if !self.knows_all_names(&class)? => view.attr(name),
            _ => view.attrs().find(|(key, _)| key == name).map(|(_, value)| value),
        };
        if name == "dtype" && element::dtype(&view).is_some() {
            return self.unsupported(&owner, name);
        }
        self.rest_on_attribute(&view, name)?;
        if let Some(value) = own {
            let shape = (name == "shape").then(|| children::shape(&view)).flatten();
            return Ok((Some(shape.unwrap_or_else(|| value.into())), place));
        }
        if view.object.shallow || view.dict.is_some() && view.marks.omitted.is_some() {
            return self.unrecorded(&owner);
        }
        // A type written in C may keep its attributes where they were not looked for.
        if let Some(base) = hook.unknown.filter(|_| view.kind() == Kind::Other) {
            return runs_code(&base, None, name);
        }
        match (lookup.unknown, lookup.found.zip(role)) {
            (Some(_), _)
                if view.kind() == Kind::Tuple
                    && class.style().split(' ').skip(1).any(|it| it == name) =>
            {
                self.tuple_field(&view, &class, name)
            }
            (Some(base), _) => runs_code(&base, None, name),
            (_, Some((_, Role::Slot))) => self.lacking(&class, place),
            (_, Some((_, Role::Value))) if !self.shows_all_attributes(&view, &class)? => {
                self.unrecorded(&owner)
            }
            (_, Some(((base, definition), role)))
                if role == Role::Value || !base.is_understood() =>
            {
                self.class_value(&base, &definition, name, role)
            }
            (_, found) => match self.built_in_attribute(&view, &class, name)? {
                Some(term) => Ok((Some(term), None)),
                None if found.is_some() => self.unsupported(&owner, name),
                None => self.lacking(&class, place),
            },
        }
    }

    /// The result will rest on what an object holds under a name, or on its lacking that name.
    fn rest_on_attribute(&mut self, view: &ObjectView, name: &str) -> Result<()> {
        view.object.field(field::DICT).as_object().into_iter().for_each(|dict| self.read(dict));
        self.uncertain |= self.state.is_attribute_uncertain(view, name)?;
        Ok(())
    }

    /// The answer where the usual lookup finds nothing.
    fn lacking(&mut self, class: &Class, place: Option<ValuePlace>) -> Result<Attribute> {
        match self.lookup(class, "__getattr__")? {
            Lookup { found: Some((base, _)), .. } | Lookup { unknown: Some(base), .. } => {
                needs(&base, "__getattr__")
            }
            _ => Ok((None, place)),
        }
    }

    fn unrecorded<T>(&self, owner: &Term) -> Result<T> {
        refuse!(NotRecorded, "the attributes of this {} were not recorded", self.type_name(owner)?)
    }

    /// These kinds have no mark if their attributes were left out. A table's always are.
    fn shows_all_attributes(&self, view: &ObjectView, class: &Class) -> Result<bool> {
        Ok(!matches!(view.kind(), Kind::Other | Kind::Scalar)
            || view.dict.is_some()
            || class.dict().is_some() && !self.mro(class)?.iter().any(|it| it.is_from("pandas")))
    }

    /// `lookup` is that in the module's class.
    fn module_attribute(
        &mut self,
        view: &ObjectView,
        name: &str,
        lookup: Lookup,
    ) -> Result<Attribute> {
        let module = Value::Object(view.id);
        let Some(dict) = view.object.field(field::DICT).as_object() else {
            if name == "__name__" {
                return Ok((Some(view.value().into()), None));
            }
            refuse!(
                NotRecorded,
                "the contents of {} were not recorded",
                self.state.render(&module, 80)?
            )
        };
        let binding = self.state.entry_named(dict, name)?;
        let place = Some(binding.place(name));
        if let Some(term) = self.take(&binding) {
            return Ok((Some(term), place));
        }
        let hook = self.state.entry_named(dict, "__getattr__")?;
        if binding.marks.omitted.is_some()
            || self.take(&hook).is_some()
            || lookup.found.is_some()
            || name.starts_with("__") && !self.class_of(&view.object)?.has_roles()
        {
            return self.unsupported(&module.into(), name);
        }
        self.lacking(&self.class_of(&view.object)?, place)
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
            self.rest_on_attribute(view, &format!("_{name}_"))?;
            return Ok(Some(value.into()));
        }
        if view.kind() == Kind::Exception && matches!(name, "__cause__" | "__context__") {
            return Ok(Some(NONE));
        }
        let reliance = if name == "get" { Reliance::Entries } else { Reliance::Whole };
        let opened = self.open_for(reliance, &owner, &[])?;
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
        let Some(index) = index else { return runs_code(class, None, name) };
        let tuple = self.open(&Value::Object(view.id).into(), &[])?;
        Ok((
            Some(self.subscript(&tuple, &index.into())?),
            Some(ValuePlace::Index { sequence: view.id, index }),
        ))
    }

    /// `in_metaclass` is the name's lookup there, with its role.
    fn class_attribute(
        &mut self,
        class: &Class,
        name: &str,
        in_metaclass: (Lookup, Option<Role>),
    ) -> Result<Attribute> {
        let (Lookup { found, unknown }, role) = in_metaclass;
        let is_built_in = |base: &Class| base.dict().is_none() && base.full_name() == "type";
        match (found, role, unknown) {
            (Some((base, it)), Some(Role::Property | Role::Member), _) if !is_built_in(&base) => {
                return runs_code(&base, Some(&it), name);
            }
            (.., Some(base)) if !name.starts_with("__") => return runs_code(&base, None, name),
            _ => {}
        }
        // `type` reads these from the class's own dict, and never from a base's.
        if matches!(name, "__module__" | "__doc__" | "__annotations__" | "__abstractmethods__") {
            match self.lookup(class, name)?.found {
                Some((base, held @ Definition::Held(_))) if base.id == class.id => {
                    let role = self.role(&held, name)?;
                    return self.class_value(&base, &held, name, role);
                }
                _ if name == "__module__" => {}
                _ => return not_in_class(class, name),
            }
        }
        let labels = [
            ("__name__", class::NAME),
            ("__qualname__", class::QUALNAME),
            ("__module__", class::MODULE),
            ("__mro__", class::MRO),
        ];
        if let Some((_, item)) = labels.iter().find(|(label, _)| *label == name) {
            return Ok((Some(class.object.item(*item).into()), None));
        }
        if role == Some(Role::Member) {
            return not_in_class(class, name);
        }
        // Some versions of Python hide an enum's members behind descriptors.
        if let ClassLookup::Defined(_, members) = self.search(class, "_member_map_")?
            && self.contains(&(&members.value).into(), &name.into())?
        {
            return Ok((Some(self.subscript(&members.value.into(), &name.into())?), None));
        }
        let Lookup { found: Some((base, definition)), unknown: None } = self.lookup(class, name)?
        else {
            return not_in_class(class, name);
        };
        let role = match &definition {
            // Read from a class, these give themselves.
            Definition::Held(it)
                if matches!(&*self.type_name(&(&it.value).into())?, "function" | "property") =>
            {
                Role::Value
            }
            _ => self.role(&definition, name)?,
        };
        self.class_value(&base, &definition, name, role)
    }

    fn class_value(
        &self,
        base: &Class,
        definition: &Definition,
        name: &str,
        role: Role,
    ) -> Result<Attribute> {
        match (definition, role) {
            (Definition::Held(binding), Role::Value) => {
                Ok((Some((&binding.value).into()), Some(binding.place(name))))
            }
            (_, Role::Value) if let Some(constant) = base.constant(name) => {
                Ok((Some(constant.into()), None))
            }
            (_, Role::Value | Role::Member) => {
                refuse!(NotRecorded, "the value of `{}.{name}` was not recorded", base.full_name())
            }
            _ => runs_code(base, Some(definition), name),
        }
    }

    pub(super) fn vars(&mut self, owner: &Term) -> Result<Term> {
        let dict = match owner {
            Term::Value(Value::Object(_) | Value::Foreign(_))
            | Term::Class(_)
            | Term::Lambda(..) => self.attribute(owner, "__dict__")?.0,
            _ => None,
        };
        match dict {
            Some(dict) => Ok(dict),
            None => raise!(TypeError, "vars() argument must have __dict__ attribute"),
        }
    }

    fn instance_dict(&mut self, view: &ObjectView, class: &Class) -> Result<Term> {
        if view.dict.is_some() {
            self.uncertain |= self.state.marks(view.id, &view.object)?.uncertain;
            return Ok(view.object.field(field::DICT).into());
        }
        let owner = Value::Object(view.id).into();
        if view.marks.omitted.is_some() || !self.shows_all_attributes(view, class)? {
            return self.unrecorded(&owner);
        }
        let has_dict = self.lookup(class, "__dict__")?;
        if view.kind() == Kind::Other && self.own_lookup(class)?.found.is_some()
            || has_dict.found.is_none() && view.attrs().next().is_none()
        {
            return self.unsupported(&owner, "__dict__");
        }
        self.uncertain |= view.marks.uncertain;
        let mut pairs = Vec::new();
        for (name, value) in view.attrs() {
            let found = self.lookup(class, &name)?.found;
            if found.map(|(_, it)| self.role(&it, &name)).transpose()? != Some(Role::Slot) {
                pairs.push(Term::tuple(vec![(&*name).into(), value.into()]));
            } else if has_dict.found.is_none() {
                return self.unsupported(&owner, "__dict__");
            }
        }
        self.hashed(Kind::Dict, pairs)
    }
}

/// The name by which a message calls a class.
fn called(class: &Class) -> String {
    if class.dict().is_some() { class.text(class::QUALNAME) } else { class.full_name() }
}

fn needs<T>(class: &Class, method: &str) -> Result<T> {
    let needs = if class.dict().is_some() || class.has_roles() { "needs" } else { "may need" };
    refuse!(NeedsCode, "this {needs} `{}.{method}`, and replay runs no code", called(class))
}

fn runs_code<T>(class: &Class, definition: Option<&Definition>, name: &str) -> Result<T> {
    let is = match definition {
        Some(Definition::Held(binding)) if matches!(binding.value, Value::Foreign(_)) => "may be",
        Some(_) => "is",
        None => "may be",
    };
    let class = called(class);
    refuse!(NeedsCode, "`{class}.{name}` {is} a property or a method, and replay runs no code")
}

fn not_in_class<T>(class: &Class, name: &str) -> Result<T> {
    let class = class.text(class::QUALNAME);
    refuse!(NotRecorded, "`{class}.{name}` does not exist, or was not recorded")
}
