//! The statements of a function that could store into a place.

use std::ops::RangeInclusive;
use std::rc::Rc;

use ttd_format::meta::Code;
use ttd_format::object::field;

use super::expressions::locate;
use super::moment::{Moment, known, reads_store_on_own_line};
use super::sought::{Accessor, PlaceLabel, same};
use crate::error::Result;
use crate::eval::Expression;
use crate::state::{Frame, State, ValuePlace};
use crate::store::Value;
use crate::syntax::statements::{Form, Node, Passing, Source, Statement, StoreKind, Tree};

/// A place, as source would have to name it.
pub struct Target<'p> {
    pub place: &'p ValuePlace,
    /// That of the variable, the attribute or the key.
    name: Option<String>,
    /// It is an item of a container, and not of a namespace.
    is_item: bool,
}

/// A store, a call of `setattr`, or one of a dict's `update`.
pub struct StoreSite {
    pub lines: RangeInclusive<u32>,
    /// Of a `for` or a `with`, the lines that it goes on to if it has stored.
    pub block: Option<RangeInclusive<u32>>,
    /// What is stored to, or the call.
    pub node: Tree,
    /// It is in an operand that may be skipped.
    pub is_optional: bool,
    /// What it stores, if that is one expression.
    value: Option<Tree>,
    owner: Option<Tree>,
    /// The node and its owner, where a step shows what they name.
    expressions: [Option<Expression>; 2],
}

impl<'p> Target<'p> {
    pub fn new(place: &'p ValuePlace, label: &PlaceLabel) -> Self {
        let name = match place {
            ValuePlace::Slot { .. } | ValuePlace::Cell(_) => Some(label.text.clone()),
            ValuePlace::Attribute { name, .. } => Some(name.clone()),
            ValuePlace::Key { key, .. } => key.as_name().map(Into::into),
            ValuePlace::Index { .. } => None,
        };
        let is_keyed = matches!(place, ValuePlace::Key { .. } | ValuePlace::Index { .. });
        Self { place, name, is_item: is_keyed && label.is_item() }
    }

    /// A test that needs no source.
    pub fn may_be_named_in(&self, code: &Code) -> bool {
        let mut slots = code.slots.iter().map(|it| &it.name);
        match self.place {
            ValuePlace::Slot { .. } => true,
            ValuePlace::Cell(_) => slots.any(|it| self.has_name(it)),
            _ => {
                let is_general = |name: &str| name == "setattr" || is_namespace(name);
                self.is_item || code.names.iter().any(|it| self.has_name(it) || is_general(it))
            }
        }
    }

    /// Either may be a private name as the compiler changed it.
    fn has_name(&self, other: &str) -> bool {
        let is_mangled = |long: &str, short: &str| short.starts_with("__") && long.ends_with(short);
        let name = self.name.as_deref();
        name.is_some_and(|it| it == other || is_mangled(it, other) || is_mangled(other, it))
    }

    fn is_variable(&self) -> bool {
        matches!(self.place, ValuePlace::Slot { .. } | ValuePlace::Cell(_))
    }

    fn may_be(&self, source: &Source, node: &Node) -> bool {
        let holds_items = |owner: &Node| {
            let mut words = source.text(owner).split(|it: char| !it.is_alphanumeric() && it != '_');
            self.is_item || words.any(is_namespace)
        };
        match (&node.form, &node.children[..]) {
            (Form::Name, _) => {
                !matches!(self.place, ValuePlace::Attribute { .. })
                    && self.has_name(source.text(node))
            }
            _ if self.is_variable() => false,
            (Form::Attribute(name), _) => self.has_name(name),
            (Form::Item, [owner, key]) => holds_items(owner) && !self.is_other_key(source, key),
            (Form::Call(_), [function, _, name, _]) if source.text(function) == "setattr" => {
                !self.is_item && !self.is_other_key(source, name)
            }
            (Form::Call(passing), [function, ..]) if is_update(function) => {
                let may_pass =
                    |it: &Passing| !matches!(it, Passing::Keyword(it) if !self.has_name(it));
                holds_items(&function.children[0]) && passing.iter().any(may_pass)
            }
            _ => false,
        }
    }

    /// Whether it is a plain string literal other than the name.
    fn is_other_key(&self, source: &Source, key: &Node) -> bool {
        let quoted =
            source.text(key).strip_prefix(['"', '\'']).filter(|_| key.form == Form::Literal);
        let text = quoted.and_then(|it| it.strip_suffix(['"', '\'']));
        text.is_some_and(|it| !it.contains(['"', '\'', '\\']) && self.name.as_deref() != Some(it))
    }

    /// An object and the dict of its attributes stand for each other.
    fn is_in(&self, owner: &Value, state: &State) -> Result<bool> {
        let ours = Accessor::at(self.place).and_then(|(ours, _)| ours.as_object());
        let Some((ours, theirs)) = ours.zip(owner.as_object()) else { return Ok(false) };
        let dict = |id| state.object(id).map(|it| it.field(field::DICT).as_object());
        Ok(ours == theirs || dict(theirs)? == Some(ours) || dict(ours)? == Some(theirs))
    }

    /// For a place that has the same owner.
    fn is_at(&self, place: &ValuePlace) -> bool {
        match (self.place, place) {
            (ValuePlace::Attribute { name, .. }, ValuePlace::Key { key, .. }) => {
                key.as_name().as_deref() == Some(name)
            }
            _ => self.place == place,
        }
    }

    pub fn sites(&self, source: &Source, code: &Code) -> Result<Vec<StoreSite>> {
        let lines = || code.spans.iter().filter_map(|it| it.position.line);
        let extent = lines().min().unwrap_or(1)..=lines().max().unwrap_or(0);
        let mut sites = Vec::new();
        for statement in source.statements.iter().filter(|it| extent.contains(it.lines.start())) {
            let stores = statement.stores.iter().filter(|it| it.kind != StoreKind::Comprehension);
            let stores = stores.map(|it| (&it.target, Some(it)));
            let calls = statement.roots.iter().filter(|it| matches!(it.form, Form::Call(_)));
            for (node, store) in stores.chain(calls.map(|it| (it, None))) {
                if !self.may_be(source, node) || !is_compiled_into(source, statement, node, code) {
                    continue;
                }
                let owner = match &node.children[..] {
                    [function, ..] if store.is_none() && is_update(function) => {
                        function.children.first()
                    }
                    children => children.get(usize::from(store.is_none())),
                };
                let owner = owner.map(|it| namespace_owner(source, it));
                let parse = |node: Option<&Tree>| {
                    let is_shown =
                        |it: &&Tree| owner.is_none() || !reads_store_on_own_line(source, it);
                    let node = node.filter(is_shown);
                    let text = node.map(|it| format!("({}\n)", source.text(it)));
                    text.map_or(Ok(None), |it| known(Expression::parse(&it)))
                };
                let is_whole = |path: &Vec<usize>| path.is_empty();
                sites.push(StoreSite {
                    lines: statement.lines.clone(),
                    block: match store.map(|it| it.kind) {
                        Some(StoreKind::Loop) => statement.body.clone(),
                        Some(StoreKind::Context) if statement.reach > *statement.lines.end() => {
                            Some(statement.lines.end() + 1..=statement.reach)
                        }
                        _ => None,
                    },
                    node: Rc::clone(node),
                    is_optional: statement.may_skip(node),
                    value: store
                        .filter(|it| {
                            it.kind == StoreKind::Plain && it.path.as_ref().is_some_and(is_whole)
                        })
                        .map(|it| Rc::clone(&it.value)),
                    owner: owner.cloned(),
                    expressions: [parse(Some(node))?, parse(owner)?],
                });
            }
        }
        Ok(sites)
    }

    /// A quick test of a frame that is in the site's statement.
    pub fn may_be_stored(&self, site: &StoreSite, frame: &Frame<'_>) -> Result<bool> {
        let [whole, owner] = &site.expressions;
        if let Some(owner) = owner {
            let Some(owner) = known(owner.evaluate(frame))? else { return Ok(true) };
            if !owner.recorded().map_or(Ok(false), |it| self.is_in(it, frame.state()))? {
                return Ok(false);
            }
        }
        let Some(whole) =
            whole.as_ref().filter(|_| matches!(site.node.form, Form::Name | Form::Item))
        else {
            return Ok(true);
        };
        Ok(known(whole.place(frame))?.flatten().is_none_or(|it| self.is_at(&it)))
    }

    /// Whether a run of the site, which `seen` follows, stored here. `None` if that is not known.
    pub fn is_stored(
        &self,
        site: &StoreSite,
        moment: &Moment<'_>,
        seen: &State,
    ) -> Result<Option<bool>> {
        let node = &site.node;
        let Some(owner) = &site.owner else {
            return Ok(moment.place_in(node, seen)?.map(|it| it == *self.place));
        };
        // A recorded setter has stores of its own.
        if moment.callee(node)?.is_some() {
            return Ok(Some(false));
        }
        let is_here = match (moment.value(owner)?, &node.form, &node.children[..]) {
            (None, ..) => None,
            (Some(owner), ..) if !self.is_in(&owner, seen)? => Some(false),
            (_, Form::Attribute(_), _) => Some(true),
            (_, Form::Item, [_, key]) if matches!(self.place, ValuePlace::Attribute { .. }) => {
                moment.value(key)?.map(|it| it.as_name().as_deref() == self.name.as_deref())
            }
            (_, Form::Item, _) => {
                locate(moment, node, &moment.read_time(node)?.state)?.map(|it| self.is_at(&it))
            }
            (_, _, [function, _, name, _]) if !is_update(function) => {
                moment.value(name)?.map(|it| it.as_name().as_deref() == self.name.as_deref())
            }
            _ => None,
        };
        // Another value would have been a change.
        if let (None, Some(value)) = (is_here, &site.value)
            && let Some((stored, held)) = moment.value(value)?.zip(self.place.read(seen)?)
            && !same(&stored, &held)
            && !matches!(held, Value::Long { .. })
        {
            return Ok(Some(false));
        }
        Ok(is_here)
    }
}

fn is_namespace(word: &str) -> bool {
    matches!(word, "__dict__" | "vars" | "globals")
}

/// The `x` of `x.__dict__` or `vars(x)`, since the trace may not have that dict. Else the node.
fn namespace_owner<'t>(source: &Source, node: &'t Tree) -> &'t Tree {
    match (&node.form, &node.children[..]) {
        (Form::Attribute(name), [owner]) if name == "__dict__" => owner,
        (Form::Call(_), [function, owner]) if source.text(function) == "vars" => owner,
        _ => node,
    }
}

fn is_update(function: &Node) -> bool {
    matches!(&function.form, Form::Attribute(name) if name == "update")
        && !function.children.is_empty()
}

/// A line may also hold the code of a lambda, or the `def` of the function that stores.
fn is_compiled_into(source: &Source, statement: &Statement, node: &Node, code: &Code) -> bool {
    // From 3.13, one instruction may make two stores and have the position of the first.
    let targets = || statement.stores.iter().map(|it| &*it.pattern).chain([node]);
    let spans = code.spans.iter().map(|it| it.position);
    spans.filter(|it| it.line.is_some_and(|line| statement.lines.contains(&line))).any(|position| {
        source.span(position).is_none_or(|span| {
            targets().any(|it| it.span.start <= span.start && span.end <= it.span.end)
        })
    })
}
