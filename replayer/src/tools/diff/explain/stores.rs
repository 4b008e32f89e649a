//! Explains a value that the two runs stored at different points of their paths.

use std::ops::RangeInclusive;
use std::rc::Rc;

use ttd_format::Step;

use super::answer::{Clue, Finding, Origin, Parting};
use super::explainer::Explainer;
use super::parting::whole_statement;
use super::trail::{Strength, Trail, clue};
use super::value_pair::ValuePair;
use crate::analysis::why::leads::Fact;
use crate::analysis::why::{Explanation, How};
use crate::error::Result;
use crate::state::State;
use crate::tools::diff::align::{Counterpart, FlowId, FlowPosition, PartingPosition, both, name};

const REORDERED: &str = "threads or tasks ran in another order, so another store came last";
const INTERLEAVED: &str = "threads or tasks added their items in another order";
const UNEXPLAINED: &str = "it was not found why the runs made different stores";
const EDITED: &str = "the source differs here";

/// The statement that last stored a value in each run.
pub struct SeparateStores {
    pub starts: [Rc<State>; 2],
    /// What the other run does at each of `starts`.
    pub counterparts: [Counterpart; 2],
}

impl SeparateStores {
    /// Whether the alignment allows that both are one point of the shared path.
    pub fn may_coincide(&self) -> bool {
        match &self.counterparts {
            [Counterpart::Shared(ours), Counterpart::Shared(theirs)] => ours == theirs,
            _ => !self.is_either_parted(),
        }
    }

    pub fn is_either_parted(&self) -> bool {
        self.counterparts.iter().any(|it| matches!(it, Counterpart::Parted(_)))
    }

    /// Whether both runs made both stores, but from different threads or tasks.
    fn are_in_different_flows(&self) -> bool {
        matches!(&self.counterparts, [Counterpart::Shared(ours), Counterpart::Shared(theirs)]
            if ours[0].flow != theirs[0].flow)
    }

    fn is_read_in_another_flow(&self, values: &ValuePair) -> bool {
        (0..2).any(|side| FlowId::of(&self.starts[side]) != FlowId::of(&values.read[side]))
    }

    /// Whether each store is the very statement that the other run's source lacks.
    fn are_edited_statements(&self, parting: &Parting) -> bool {
        parting.next.iter().zip(&self.starts).all(|(next, start)| {
            next.is_changed && next.at.as_ref().map(|it| it.step) == Some(start.step())
        })
    }
}

/// What one run's store means for the other run.
#[derive(Debug, PartialEq)]
enum StoreRole {
    /// The other run would have read this value, had it made the same store.
    Reason,
    /// The other run came here too, and then stored something else.
    Overwritten,
    Unrelated,
}

impl StoreRole {
    /// For a statement that the other run came to at `step`. It reads what is stored in `visible`.
    fn of_shared(step: Option<Step>, visible: RangeInclusive<Step>) -> Self {
        match step {
            Some(step) if visible.contains(&step) => Self::Reason,
            Some(step) if step < *visible.start() => Self::Overwritten,
            _ => Self::Unrelated,
        }
    }
}

/// A store that is a reason. Of two, the greater is followed.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Reason {
    is_more_direct: bool,
    transition: u64,
    is_parted: bool,
    side: usize,
}

/// Whether `one` stores the value itself, where `other` only passes on a container of it.
fn is_more_direct(one: &Fact<'_>, other: &Fact<'_>) -> bool {
    let indirection = |fact: &Fact<'_>| (fact.link.how == How::Computed, fact.sought.path.len());
    indirection(one) < indirection(other)
}

fn is_insertion(fact: &Fact<'_>) -> bool {
    matches!(fact.explanation, Explanation::PutThereBy(_))
}

fn note_last(clues: &mut [Clue], note: &str) {
    if let Some(last) = clues.last_mut() {
        last.note = Some(note.into());
    }
}

impl<'a> Explainer<'_, 'a> {
    pub(super) fn follow_separate_stores(
        &mut self,
        facts: [&Fact<'a>; 2],
        stores: &SeparateStores,
        values: &ValuePair,
        clues: &mut [Clue],
    ) -> Result<Vec<Trail>> {
        if stores.are_in_different_flows() && facts.into_iter().all(is_insertion) {
            note_last(clues, INTERLEAVED);
            return Ok(Vec::new());
        }
        let (mut reason, mut overwritten) = (None, Vec::new());
        for (side, counterpart) in stores.counterparts.iter().enumerate() {
            let (positions, is_parted) = match counterpart {
                Counterpart::Shared(positions) => (*positions, false),
                Counterpart::Parted(parted_at) => (parted_at.next, true),
                Counterpart::Unknown => continue,
            };
            let other = 1 - side;
            let step = self.runs.paths[other].transition(positions[other])?.map(|it| it.0);
            // A statement that only passed the container on does not hide a store to its part.
            let is_more_direct = is_more_direct(facts[side], facts[other]);
            let since = if is_more_direct { Step(0) } else { stores.starts[other].step() };
            let role = match is_parted {
                true => StoreRole::Reason,
                false => StoreRole::of_shared(step, since..=values.read[other].step()),
            };
            match role {
                StoreRole::Reason => {
                    let transition = positions[0].transition;
                    reason =
                        reason.max(Some(Reason { is_more_direct, transition, is_parted, side }));
                }
                StoreRole::Overwritten => overwritten.push((side, positions)),
                StoreRole::Unrelated => {}
            }
        }
        match reason.map(|it| (it.side, &stores.counterparts[it.side])) {
            Some((_, Counterpart::Parted(at))) => self.follow_one_sided_store(at, stores, clues),
            Some((side, Counterpart::Shared(at))) => self.follow_shared(side, *at, facts[side]),
            None if stores.is_read_in_another_flow(values) => {
                note_last(clues, REORDERED);
                self.follow_lost_update(overwritten, facts)
            }
            _ => {
                if let Some(last) = clues.last_mut() {
                    last.guess.get_or_insert_with(|| UNEXPLAINED.into());
                }
                Ok(Vec::new())
            }
        }
    }

    /// A store that only one run made is explained by the parting before it.
    fn follow_one_sided_store(
        &mut self,
        parted_at: &PartingPosition,
        stores: &SeparateStores,
        clues: &mut [Clue],
    ) -> Result<Vec<Trail>> {
        let described = self.parting(parted_at)?;
        if stores.are_edited_statements(&described.0) {
            self.followed.push(parted_at.clone());
            note_last(clues, EDITED);
            return Ok(Vec::new());
        }
        let (parting, branches) = self.follow_parting(parted_at, described)?;
        let clues = vec![clue(Finding::Parting(parting.into()))];
        Ok(vec![Trail::new(clues, Strength::Certain, branches)])
    }

    /// In a lost update, the store that was overwritten had already read a stale value.
    fn follow_lost_update(
        &mut self,
        overwritten: Vec<(usize, [FlowPosition; 2])>,
        facts: [&Fact<'a>; 2],
    ) -> Result<Vec<Trail>> {
        for (side, positions) in overwritten {
            let trails = self.follow_shared(side, positions, facts[side])?;
            if trails.iter().any(Trail::is_certain) {
                return Ok(trails);
            }
        }
        Ok(Vec::new())
    }

    /// What differs between one side's statement and the other's run of it, both at `positions`.
    fn follow_shared(
        &mut self,
        side: usize,
        positions: [FlowPosition; 2],
        fact: &Fact<'a>,
    ) -> Result<Vec<Trail>> {
        let other = 1 - side;
        let Some(state) = self.runs.paths[other].state(positions[other])? else {
            return Ok(Vec::new());
        };
        let frame = state.top()?;
        if frame.code.qualname != fact.link.place.function {
            return Ok(Vec::new());
        }
        let mut moments =
            [whole_statement(&mut self.chains[other], &frame, &state)?, fact.moment.clone()];
        moments.rotate_left(other);
        self.follow_statement(&moments)
    }
}

/// Whether a value that one statement stored in different turns of a loop, as in a retry, differs
/// for a reason that has nothing to do with the turn.
pub fn is_independent_of_turn(clues: &[Clue], inputs: &[Trail]) -> bool {
    let any = |is_wanted: fn(&Clue) -> bool| {
        clues.iter().any(is_wanted) || inputs.iter().any(|trail| trail.any(&is_wanted))
    };
    any(comes_from_unrecorded_code) && !any(may_depend_on_turn)
}

fn comes_from_unrecorded_code(clue: &Clue) -> bool {
    matches!(&clue.finding, Finding::Value { origins, .. } if origins[0].how == How::Unrecorded)
}

fn may_depend_on_turn(clue: &Clue) -> bool {
    let Finding::Value { origins, .. } = &clue.finding else { return true };
    let [ours, theirs]: &[Origin; 2] = origins;
    (&ours.expression, &ours.at.place.source) != (&theirs.expression, &theirs.at.place.source)
        || matches!(ours.explanation, Explanation::TakenByLoop | Explanation::Updated)
}

pub fn is_one_statement(facts: [&Fact<'_>; 2]) -> Result<bool> {
    let [ours, theirs] = both(|side| {
        let moment = &facts[side].moment;
        let roots = moment.statements().flat_map(|statement| &statement.roots);
        let module = name(moment.steps.frame_in(&moment.end)?.code).0;
        Ok((module, Vec::from_iter(roots.map(|root| moment.label(root)))))
    })?;
    Ok(ours == theirs)
}

#[cfg(test)]
mod tests {
    use super::super::trail::tests::{about, changed, trail};
    use super::*;

    #[test]
    fn a_shared_store_is_a_reason_only_if_the_other_run_would_have_read_it() {
        let role = |step: Option<u64>| StoreRole::of_shared(step.map(Step), Step(10)..=Step(20));
        assert_eq!(role(Some(9)), StoreRole::Overwritten);
        assert_eq!([role(Some(10)), role(Some(20))], [StoreRole::Reason, StoreRole::Reason]);
        assert_eq!([role(Some(21)), role(None)], [StoreRole::Unrelated, StoreRole::Unrelated]);
    }

    #[test]
    fn a_direct_store_is_followed_before_a_later_one() {
        let reason = |is_more_direct, transition, side| Reason {
            is_more_direct,
            transition,
            is_parted: false,
            side,
        };
        assert!(reason(true, 1, 0) > reason(false, 9, 1));
        assert!(reason(false, 9, 0) > reason(false, 1, 1));
    }

    fn read() -> Clue {
        changed("fetch()", |_, it| it.how = How::Unrecorded)
    }

    #[test]
    fn a_retried_read_from_outside_is_independent_of_the_turn() {
        let inputs = [trail(vec![read()], Strength::Certain)];
        assert!(is_independent_of_turn(&[about("reply")], &inputs));
        assert!(!is_independent_of_turn(&[about("reply")], &[]));
    }

    #[test]
    fn a_loop_variable_a_counter_or_another_statement_depends_on_the_turn() {
        for input in [
            changed("n", |_, it| it.explanation = Explanation::TakenByLoop),
            changed("n", |_, it| it.explanation = Explanation::Updated),
            changed("n", |side, it| it.at.place.source = Some(format!("n = {side}"))),
        ] {
            assert!(!is_independent_of_turn(&[read()], &[trail(vec![input], Strength::Certain)]));
        }
    }
}
