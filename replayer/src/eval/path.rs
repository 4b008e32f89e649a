//! An expression such as `app.db["main"].timeout`, as the places that it passes through.

use ttd_format::ObjectId;

use super::Expression;
use super::evaluator::Evaluator;
use super::term::{Names, Term};
use crate::error::Result;
use crate::state::{Frame, ValuePlace};
use crate::store::Value;
use crate::syntax::Expr;

/// One attribute or item.
pub(crate) struct Hop {
    pub owner: ObjectId,
    /// An attribute's may be in the dict of the owner, or of a class.
    pub place: ValuePlace,
    pub spelling: Spelling,
}

#[derive(Clone, Copy)]
pub(crate) enum Spelling {
    Attribute,
    Item,
    /// The 1 of `[-1]`.
    FromEnd(usize),
}

impl Expression {
    /// The hops that follow the variable at its start. `None` if any part of it is no place.
    pub(crate) fn path(&self, frame: &Frame<'_>) -> Result<Option<Vec<Hop>>> {
        Evaluator::new(frame.state(), Some(*frame)).path(&self.tree)
    }

    /// Where a variable of the expression lives now, or would if it were set.
    pub(crate) fn place_of(name: &str, frame: &Frame<'_>) -> Result<Option<ValuePlace>> {
        let name = Evaluator::new(frame.state(), Some(*frame)).mangled(name);
        Ok(frame.binding(&name)?.map(|binding| binding.place(&name)))
    }
}

impl Evaluator<'_> {
    fn path(&mut self, tree: &Expr) -> Result<Option<Vec<Hop>>> {
        let (Expr::Attribute(owner, _) | Expr::Subscript(owner, _)) = tree else {
            return Ok(matches!(tree, Expr::Name(_)).then(Vec::new));
        };
        let Some(mut hops) = self.path(owner)? else { return Ok(None) };
        let owner = self.evaluate(owner, &Names::default())?;
        let (place, spelling) = match tree {
            Expr::Attribute(_, name) => {
                (self.attribute(&owner, &self.mangled(name))?.1, Spelling::Attribute)
            }
            Expr::Subscript(_, key) => {
                let key = self.evaluate(key, &Names::default())?;
                let spelling = match key {
                    Term::Value(Value::Int(index @ ..0)) => {
                        Spelling::FromEnd(index.unsigned_abs() as usize)
                    }
                    _ => Spelling::Item,
                };
                (self.item_place(&owner, &key)?, spelling)
            }
            _ => return Ok(None),
        };
        let Some((owner, place)) = owner.as_object().zip(place) else { return Ok(None) };
        hops.push(Hop { owner, place, spelling });
        Ok(Some(hops))
    }
}
