//! One value as each run has it, with the result of comparing the two.

use std::rc::Rc;

use super::answer::Clue;
use super::trail::{Strength, Trail, value_clue};
use super::values::{Difference, DifferenceKind, Verdict, compare_held};
use crate::analysis::why::leads::{Fact, Held, Hop};
use crate::error::Result;
use crate::state::State;

pub struct ValuePair {
    pub held: [Option<Held>; 2],
    pub verdict: Verdict,
    /// The steps at which it is read.
    pub read: [Rc<State>; 2],
}

impl ValuePair {
    pub fn new(held: [Option<Held>; 2], read: [Rc<State>; 2]) -> Result<Self> {
        Self::read_by("", held, read)
    }

    /// `reader` is the source that uses the value.
    pub fn read_by(reader: &str, held: [Option<Held>; 2], read: [Rc<State>; 2]) -> Result<Self> {
        Ok(Self { verdict: compare_held(held.each_ref().map(Option::as_ref), reader)?, held, read })
    }

    pub fn difference(&self) -> Option<&Difference> {
        if let Verdict::Differs(difference) = &self.verdict { Some(difference) } else { None }
    }

    pub fn difference_kind(&self) -> Option<&DifferenceKind> {
        self.difference().map(|it| &it.kind)
    }

    pub fn has_unmatched_part(&self) -> bool {
        self.difference().is_some_and(Difference::is_unmatched_part)
    }

    pub fn clue(&self, facts: [&Fact<'_>; 2]) -> Result<Option<Clue>> {
        value_clue(facts, self.held.each_ref().map(Option::as_ref))
    }

    /// The trail to `cause`, through the first fact of each hop if the values are known to differ.
    pub fn caused_by(&self, hops: &[Hop<'_>; 2], cause: Trail) -> Result<Trail> {
        let clue = self.clue(hops.each_ref().map(|hop| &hop.facts[0]))?;
        let clue = clue.filter(|_| self.difference().is_some());
        Ok(Trail::new(Vec::from_iter(clue), Strength::Certain, vec![cause]))
    }
}
