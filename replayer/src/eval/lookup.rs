//! Where a class and its bases define a name, and what that does to the lookup of an attribute.

use ttd_format::object::{Kind, class, field};
use ttd_format::roles::{self, Listing, Role};

use super::builtins::is_among;
use super::classes::Class;
use super::evaluator::Evaluator;
use crate::error::Result;
use crate::state::{Binding, ObjectView};
use crate::store::Value;

/// Types written in C whose own lookup, like the usual one, puts a data descriptor first.
const HEED_DESCRIPTORS: &str = "type module method _thread._local decimal.Context";

pub(super) enum Definition {
    /// An entry of a recorded dict.
    Held(Binding),
    Listed(Role),
}

#[derive(Default)]
pub(super) struct Lookup {
    /// The first class that is known to define the name.
    pub found: Option<(Class, Definition)>,
    /// A class before that one, whose names the trace lacks.
    pub unknown: Option<Class>,
}

impl Class {
    /// A constant of a class whose dict is not recorded.
    pub fn constant(&self, name: &str) -> Option<&Value> {
        let is_named = |&at: &usize| matches!(self.object.field(at), Value::Str(it) if **it == *name.as_bytes());
        let at = (class::CONSTANT_FIELDS..self.object.fields.len()).step_by(2).find(is_named)?;
        Some(self.object.field(at + 1))
    }

    /// Whether, with its lookup, a data descriptor comes first.
    pub fn heeds_descriptors(&self) -> bool {
        self.dict().is_none() && is_among(HEED_DESCRIPTORS, &self.full_name())
    }

    pub fn has_roles(&self) -> bool {
        self.object.field(class::ROLES_FIELD).is_bound()
    }

    fn listing(&self, name: &str) -> Listing {
        match self.object.field(class::ROLES_FIELD) {
            Value::Str(text) => roles::find(text, name.as_bytes()),
            // Version 1 of the format has no roles, and the evaluator knows these classes itself.
            _ if self.is_understood() => Listing::Lacks,
            _ => Listing::Unknown,
        }
    }
}

impl Evaluator<'_> {
    /// Follows the method resolution order.
    pub(super) fn lookup(&mut self, class: &Class, name: &str) -> Result<Lookup> {
        let mut unknown = None;
        for base in self.mro(class)? {
            let listing = match base.dict() {
                Some(dict) => {
                    let binding = self.state.entry_named(dict, name)?;
                    if self.take(&binding).is_some() {
                        return Ok(Lookup {
                            found: Some((base, Definition::Held(binding))),
                            unknown,
                        });
                    }
                    binding.marks.omitted.map_or(Listing::Lacks, |_| Listing::Unknown)
                }
                None => {
                    self.read(base.id);
                    base.listing(name)
                }
            };
            match listing {
                Listing::Has(role) => {
                    return Ok(Lookup { found: Some((base, Definition::Listed(role))), unknown });
                }
                Listing::Lacks => {}
                Listing::Unknown => unknown = unknown.or(Some(base)),
            }
        }
        Ok(Lookup { found: None, unknown })
    }

    /// Whether the trace has the names of a class and of all its bases.
    pub(super) fn knows_all_names(&self, class: &Class) -> Result<bool> {
        Ok(self.mro(class)?.iter().all(|base| base.dict().is_some() || base.has_roles()))
    }

    /// The `__getattribute__` of a class, unless that is the usual one.
    pub(super) fn own_lookup(&mut self, class: &Class) -> Result<Lookup> {
        let mut lookup = self.lookup(class, "__getattribute__")?;
        lookup.found.take_if(|(_, it)| matches!(it, Definition::Listed(Role::UsualLookup)));
        Ok(lookup)
    }

    /// What cannot be told is taken for a property, since that leads to a refusal.
    pub(super) fn role(&mut self, definition: &Definition, name: &str) -> Result<Role> {
        let value = match definition {
            Definition::Listed(role) => return Ok(*role),
            Definition::Held(binding) => &binding.value,
        };
        let object = match value {
            Value::Object(id) => self.state.object(*id)?,
            Value::Foreign(class) if **class == *"_tuplegetter" => return Ok(Role::TupleField),
            Value::Foreign(class) if !is_among("str bytes int", class) => {
                return Ok(Role::Property);
            }
            _ => return Ok(Role::Value),
        };
        let class = self.class_of(&object)?;
        // One that was copied from under another name reads that name's place.
        let is_alias = || {
            let repr = object.field(field::VALUE).as_name();
            repr.is_some_and(|repr| repr.split('\'').nth(1) != Some(name))
        };
        match &*class.full_name() {
            _ if class.dict().is_some() => {}
            "member_descriptor" | "getset_descriptor" if is_alias() => return Ok(Role::Property),
            "member_descriptor" => return Ok(Role::Slot),
            "getset_descriptor" => return Ok(Role::Member),
            "collections._tuplegetter" | "_collections._tuplegetter" => {
                return Ok(Role::TupleField);
            }
            "function" | "classmethod" | "staticmethod" | "functools.cached_property" => {
                return Ok(Role::Method);
            }
            _ => {}
        }
        Ok(if !self.may_define(&class, "__get__")? {
            Role::Value
        } else if self.may_define(&class, "__set__")? || self.may_define(&class, "__delete__")? {
            Role::Property
        } else {
            Role::Method
        })
    }

    /// `method` is one of a descriptor's.
    fn may_define(&mut self, class: &Class, method: &str) -> Result<bool> {
        const HAVE_NO_DESCRIPTORS: &str = "re logging pathlib fractions uuid";
        let Lookup { found, unknown } = self.lookup(class, method)?;
        let may = |base: Class| !is_among(HAVE_NO_DESCRIPTORS, &base.text(class::MODULE));
        Ok(found.is_some() || unknown.is_some_and(may))
    }

    /// Whether an attribute is known not to be simply what the object holds under its name.
    pub(super) fn is_hidden(&mut self, view: &ObjectView, name: &str) -> Result<bool> {
        if view.kind() == Kind::Class || view.members().any(|(member, _)| member == name) {
            return Ok(false);
        }
        match self.class_of(&view.object).and_then(|class| self.hides(&class, view, name)) {
            Err(error) if error.is_about_question() => Ok(false),
            verdict => verdict,
        }
    }

    fn hides(&mut self, class: &Class, view: &ObjectView, name: &str) -> Result<bool> {
        if self.own_lookup(class)?.found.is_some_and(|(base, _)| !base.heeds_descriptors()) {
            return Ok(true);
        }
        let Some((_, definition)) = self.lookup(class, name)?.found else { return Ok(false) };
        Ok(match self.role(&definition, name)? {
            Role::Property | Role::TupleField => true,
            // Those of a module read its dict.
            Role::Member => view.kind() != Kind::Module,
            Role::Slot => view.field_named(name).is_none(),
            Role::Value | Role::Method | Role::UsualLookup => false,
        })
    }
}
