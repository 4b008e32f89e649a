//! Explains a value that the two runs stored at different points of their paths.

use std::rc::Rc;

use ttd_format::Step;

use super::answer::{Clue, Finding};
use super::beats::Lane;
use super::both;
use super::causes::{Causes, Subject};
use super::parting::whole_statement;
use super::path::Spot;
use super::runs::Twin;
use super::symbols::name;
use super::trail::{Strength, Trail, clue};
use crate::analysis::why::How;
use crate::analysis::why::leads::Fact;
use crate::error::Result;
use crate::state::State;

const REORDERED: &str = "threads or tasks ran in another order, so another store came last";
const INTERLEAVED: &str = "threads or tasks added their items in another order";
const EDITED: &str = "the source differs here";

impl<'a> Causes<'_, 'a> {
    /// Explains stores that the runs did not make together.
    pub fn control(
        &mut self,
        facts: [&Fact<'a>; 2],
        starts: &[Rc<State>; 2],
        twins: [Twin; 2],
        subject: &Subject,
        clues: &mut [Clue],
    ) -> Result<Vec<Trail>> {
        if let [Twin::Beats(ours), Twin::Beats(theirs)] = &twins
            && ours[0].course != theirs[0].course
            && facts.iter().all(|fact| fact.link.explanation.starts_with("put there by"))
        {
            clues.iter_mut().rev().take(1).for_each(|it| it.note = Some(INTERLEAVED.into()));
            return Ok(Vec::new());
        }
        // Only a store that the other run would have seen, had it made it, is a reason.
        let (mut reasons, mut overwritten) = (Vec::new(), Vec::new());
        let remove = |fact: &Fact<'_>| (fact.link.how == How::Computed, fact.sought.path.len());
        for (side, twin) in twins.iter().enumerate() {
            let spots = match twin {
                Twin::Beats(spots) => *spots,
                Twin::Parted(fork) => fork.next,
                Twin::Unknown => continue,
            };
            let (other, is_parted) = (1 - side, matches!(twin, Twin::Parted(_)));
            let step = self.runs.paths[other].beat(spots[other])?.map(|beat| beat.0);
            // A statement that only passed the container on does not hide a store to its part.
            let is_inner = remove(facts[side]) < remove(facts[other]);
            let since = if is_inner { Step(0) } else { starts[other].step() };
            let seen = since..=subject.read[other].step();
            if is_parted || step.is_some_and(|step| seen.contains(&step)) {
                reasons.push((is_inner, spots[0].beat, is_parted, side));
            } else if step.is_some_and(|step| step < since) {
                overwritten.push((side, spots));
            }
        }
        let Some((.., side)) = reasons.into_iter().max() else {
            let is_shared =
                (0..2).any(|side| Lane::of(&starts[side]) != Lane::of(&subject.read[side]));
            if let Some(clue) = clues.last_mut().filter(|_| is_shared) {
                clue.note = Some(REORDERED.into());
                // In a lost update, the store that was overwritten had already read a stale value.
                for (side, spots) in overwritten {
                    let trails = self.together(side, spots, facts[side])?;
                    if trails.iter().any(|trail| trail.strength == Strength::Certain) {
                        return Ok(trails);
                    }
                }
            }
            return Ok(Vec::new());
        };
        match &twins[side] {
            Twin::Parted(fork) => {
                let (parting, moments) = self.parting(fork)?;
                if (0..2).all(|side| {
                    let next = &parting.next[side];
                    next.is_changed
                        && next.at.as_ref().map(|it| it.step) == Some(starts[side].step())
                }) {
                    self.forks.push(fork.clone());
                    clues.iter_mut().rev().take(1).for_each(|it| it.note = Some(EDITED.into()));
                    return Ok(Vec::new());
                }
                let (parting, branches) = self.decision(fork, (parting, moments))?;
                Ok(vec![Trail::new(
                    vec![clue(Finding::Parting(parting.into()))],
                    Strength::Certain,
                    branches,
                )])
            }
            Twin::Beats(spots) => self.together(side, *spots, facts[side]),
            Twin::Unknown => Ok(Vec::new()),
        }
    }

    /// What differs in one side's statement and in the other's run of it, which start at `spots`.
    fn together(&mut self, side: usize, spots: [Spot; 2], fact: &Fact<'a>) -> Result<Vec<Trail>> {
        let other = 1 - side;
        let Some(state) = self.runs.paths[other].state(spots[other])? else {
            return Ok(Vec::new());
        };
        let frame = state.top()?;
        if frame.code.qualname != fact.link.place.function {
            return Ok(Vec::new());
        }
        let mut moments =
            [whole_statement(&mut self.chains[other], &frame, &state)?, fact.moment.clone()];
        moments.rotate_left(other);
        self.statement(&moments)
    }
}

/// Whether a value that one statement stored in different turns of a loop, as in a retry, differs
/// for a reason that has nothing to do with the turn.
pub fn is_turn_free(clues: &[Clue], data: &[Trail], twins: &[Twin; 2]) -> bool {
    let depends = |clue: &Clue| match &clue.finding {
        Finding::Value { origins, .. } => {
            let [ours, theirs] = &**origins;
            (&ours.expression, &ours.at.place.source)
                != (&theirs.expression, &theirs.at.place.source)
                || matches!(&*ours.explanation, "taken by a loop" | "updated")
        }
        Finding::Parting(_) => true,
    };
    let is_from_outside = |clue: &Clue| matches!(&clue.finding, Finding::Value { origins, .. } if origins[0].how == How::Unrecorded);
    twins.iter().any(|twin| matches!(twin, Twin::Parted(_)))
        && !clues.iter().any(depends)
        && !data.iter().any(|trail| trail.any(&depends))
        && (clues.iter().any(is_from_outside)
            || data.iter().any(|trail| trail.any(&is_from_outside)))
}

pub fn is_one_statement(facts: [&Fact<'_>; 2]) -> Result<bool> {
    let [ours, theirs] = both(|side| {
        let moment = &facts[side].moment;
        let roots = moment.statements().flat_map(|statement| &statement.roots);
        let module = name(moment.turns.frame_in(&moment.end)?.code).0;
        Ok((module, Vec::from_iter(roots.map(|root| moment.label(root)))))
    })?;
    Ok(ours == theirs)
}
