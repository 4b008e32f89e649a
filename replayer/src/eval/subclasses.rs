//! `isinstance` and `issubclass`.

use ttd_format::object::Kind;

use super::evaluator::Evaluator;
use super::lookup::{Definition, Lookup};
use super::term::Term;
use crate::error::{Result, raise, refuse};

impl Evaluator<'_> {
    /// Where an object's type does not fit, Python asks for its `__class__`, as proxies need.
    pub(super) fn is_instance(&mut self, term: &Term, wanted: &Term) -> Result<bool> {
        const HOOK: &str = "__instancecheck__";
        let class = self.type_of(term)?;
        if self.is_subclass(&class, wanted, HOOK)? {
            return Ok(true);
        }
        let claimed = self.required_attribute(term, "__class__")?;
        Ok(claimed.as_object() != class.as_object()
            && self.is_class(&claimed)?
            && self.is_subclass(&claimed, wanted, HOOK)?)
    }

    pub(super) fn is_class(&self, term: &Term) -> Result<bool> {
        Ok(matches!(term, Term::Class(_)) || self.as_class(term)?.is_some())
    }

    /// `wanted` is a class or a tuple of them.
    pub(super) fn is_subclass(&mut self, class: &Term, wanted: &Term, hook: &str) -> Result<bool> {
        let wanted = self.open(wanted, &[])?;
        if matches!(&wanted, Term::Container(options) if options.kind == Kind::Tuple) {
            for option in self.items(&wanted)? {
                if self.nested(|this| this.is_subclass(class, &option, hook))? {
                    return Ok(true);
                }
            }
            return Ok(false);
        }
        if !self.is_class(class)? {
            self.open(class, &["__getattr__"])?;
            raise!(TypeError, "issubclass() arg 1 must be a class");
        }
        let (class, recorded) = (self.open(class, &[])?, self.as_class(class)?);
        let Some(base) = self.as_class(&wanted)? else {
            return match (&wanted, recorded, &class) {
                (Term::Class(wanted), Some(class), _) => self.inherits(&class, wanted),
                (Term::Class(wanted), _, Term::Class(class))
                    if !super::builtins::is_exception(class) =>
                {
                    let pairs = [
                        ("bool", "int"),
                        ("datetime.datetime", "datetime.date"),
                        (class, "object"),
                        (class, class),
                    ];
                    Ok(pairs.contains(&(class, wanted)))
                }
                _ => refuse!(
                    Unsupported,
                    "this needs a recorded class or a built-in type, or a tuple of them"
                ),
            };
        };
        let mro = recorded.map(|class| self.mro(&class)).transpose()?.unwrap_or_default();
        let meta = self.class_of(&base.object)?;
        let Lookup { found, unknown } = self.lookup(&meta, hook)?;
        if unknown.is_some() || found.is_some_and(|(owner, _)| !owner.is_understood()) {
            self.require_built_in(&meta, &[hook])?;
        }
        let inherits = mro.iter().any(|class| class.id == base.id);
        let has_hook =
            matches!(self.lookup(&base, "__subclasshook__")?.found, Some((_, Definition::Held(_))));
        let is_itself = mro.first().is_some_and(|class| class.id == base.id);
        if (!inherits || has_hook && !is_itself) && self.inherits(&meta, "abc.ABCMeta")? {
            refuse!(NeedsCode, "this needs `ABCMeta.{hook}`, and replay runs no code");
        }
        Ok(inherits)
    }
}
