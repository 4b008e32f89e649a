//! Iterators, which are as lazy as Python's.

use std::sync::{Arc, Mutex};

use ttd_format::object::Kind;

use super::evaluator::Evaluator;
use super::term::{Container, Names, Side, Term};
use crate::error::{Result, raise, refuse};
use crate::store::Value;
use crate::syntax::{Comprehension, Expr};
use crate::text::characters;

type Advance = dyn FnMut(&mut Evaluator<'_>) -> Result<Option<Term>> + Send;

#[derive(Clone)]
pub(crate) struct Iter {
    pub type_name: &'static str,
    advance: Arc<Mutex<Advance>>,
}

impl Iter {
    pub fn new(
        type_name: &'static str,
        advance: impl FnMut(&mut Evaluator<'_>) -> Result<Option<Term>> + Send + 'static,
    ) -> Self {
        Self { type_name, advance: Arc::new(Mutex::new(advance)) }
    }

    pub fn over(mut items: impl Iterator<Item = Term> + Send + 'static) -> Self {
        Self::new("iterator", move |_| Ok(items.next()))
    }

    pub fn next(&self, evaluator: &mut Evaluator<'_>) -> Result<Option<Term>> {
        let Ok(mut advance) = self.advance.try_lock() else {
            raise!(ValueError, "generator already executing")
        };
        evaluator.nested(|evaluator| advance(evaluator))
    }
}

impl Container {
    pub fn element(&self, slot: usize, side: Side) -> Term {
        match side {
            Side::Keys => self.slot(slot),
            Side::Values => self.slot(slot + 1),
            Side::Items => Term::tuple(vec![self.slot(slot), self.slot(slot + 1)]),
        }
    }

    /// Refuses only on reaching the part that was not recorded.
    fn iterate(self, side: Side) -> Iter {
        let mut slots = (0..self.slots()).step_by(self.stride());
        Iter::new("iterator", move |this| {
            this.rests_on_order |= self.has_unknown_order();
            match slots.find(|&slot| !self.is_hole(slot)) {
                Some(slot) => Ok(Some(self.element(slot, side))),
                None => self.require_whole().map(|()| None),
            }
        })
    }
}

impl Evaluator<'_> {
    pub(super) fn iterate(&mut self, term: &Term) -> Result<Iter> {
        Ok(match self.open(term, &["__iter__"])? {
            Term::Iterator(iterator) => iterator,
            Term::Container(container) => container.iterate(Side::Keys),
            Term::View(side, dict) => dict.iterate(side),
            Term::Range(range) => {
                Iter::over((0..range.length()).map(move |index| range.at(index).into()))
            }
            Term::Value(Value::Bytes(bytes)) => {
                Iter::over((0..bytes.len()).map(move |index| i64::from(bytes[index]).into()))
            }
            Term::Value(Value::Str(text)) => {
                let mut start = 0;
                Iter::new("iterator", move |_| {
                    let next = characters(&text[start..]).next();
                    start += next.map_or(0, <[u8]>::len);
                    Ok(next.map(|character| Value::Str(character.into()).into()))
                })
            }
            _ => {
                self.open(term, &["__getitem__"])?;
                match &*self.type_name(term)? {
                    "generator" => {
                        refuse!(NeedsCode, "this would resume a generator, and replay runs no code")
                    }
                    name => raise!(TypeError, "'{name}' object is not iterable"),
                }
            }
        })
    }

    /// Runs work whose result is the same in whatever order a set gives its items.
    pub(super) fn in_any_order<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        let before = self.rests_on_order;
        let result = work(self);
        self.rests_on_order = before;
        result
    }

    pub(super) fn items(&mut self, term: &Term) -> Result<Vec<Term>> {
        if let Term::Range(range) = term {
            self.foresee(range.length())?;
        }
        let iterator = self.iterate(term)?;
        std::iter::from_fn(|| iterator.next(self).transpose()).collect()
    }

    pub(super) fn unpack(&mut self, term: &Term, count: usize) -> Result<Vec<Term>> {
        let items = self.items(term)?;
        if items.len() != count {
            raise!(ValueError, "expected {count} values to unpack, got {}", items.len());
        }
        Ok(items)
    }

    pub(super) fn generator(&mut self, tree: &Arc<Comprehension>, outer: &Names) -> Result<Iter> {
        let source = self.evaluate(&tree.clauses[0].source, outer)?;
        let (tree, names) = (Arc::clone(tree), outer.inner());
        let mut loops = vec![self.iterate(&source)?];
        Ok(Iter::new("generator", move |this| {
            'items: while let Some(innermost) = loops.last() {
                let Some(item) = innermost.next(this)? else {
                    loops.pop();
                    continue;
                };
                let clause = &tree.clauses[loops.len() - 1];
                this.assign(&clause.target, item, &names)?;
                for condition in &clause.conditions {
                    if !this.test(condition, &names)? {
                        continue 'items;
                    }
                }
                let Some(next) = tree.clauses.get(loops.len()) else {
                    return this.evaluate(&tree.element, &names).map(Some);
                };
                let source = this.evaluate(&next.source, &names)?;
                loops.push(this.iterate(&source)?);
            }
            Ok(None)
        }))
    }

    fn assign(&mut self, target: &Expr, term: Term, names: &Names) -> Result<()> {
        let targets = match target {
            Expr::Name(name) => {
                names.set(name, term);
                return Ok(());
            }
            Expr::Starred(target) => return self.assign(target, term, names),
            Expr::Display(_, targets) => targets,
            _ => refuse!(
                Unsupported,
                "a loop may assign only to names, since a recording cannot change"
            ),
        };
        let mut items = self.items(&term)?;
        let star = targets.iter().position(|target| matches!(target, Expr::Starred(_)));
        if let Some((star, count)) = star.zip((items.len() + 1).checked_sub(targets.len())) {
            let rest = Term::sequence(Kind::List, items.drain(star..star + count).collect());
            items.insert(star, rest);
        }
        let items = self.unpack(&Term::tuple(items), targets.len())?;
        targets.iter().zip(items).try_for_each(|(target, item)| self.assign(target, item, names))
    }
}
