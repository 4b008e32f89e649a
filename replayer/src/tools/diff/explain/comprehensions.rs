//! What `why` does not look into: the calls that a comprehension makes.

use std::rc::Rc;

use ttd_format::Step;

use super::explainer::{Explainer, OpenValue};
use super::inputs::LeadPair;
use super::parting::{frame_after, start};
use super::trail::Trail;
use super::value_pair::ValuePair;
use crate::analysis::why::leads::{Held, Lead};
use crate::analysis::why::sought::Sought;
use crate::error::Result;
use crate::state::State;
use crate::store::Event;
use crate::syntax::statements::Form;
use crate::tools::diff::align::{both, is_hidden};

/// How much of a statement is searched.
const MAX_STEPS: u64 = 200_000;
const MAX_CALLS: usize = 1000;

impl<'a> Explainer<'_, 'a> {
    /// The call that gave the sought item, or else the first whose results differ.
    pub(super) fn follow_inner_call(&mut self, leads: &LeadPair<'a>) -> Result<Option<Trail>> {
        if !leads[0].node.contains(&|node| matches!(node.form, Form::Scope(_))) {
            return Ok(None);
        }
        let results = both(|side| results(&leads[side]))?;
        let (mut found, mut is_guess) = (None, false);
        for pair in results[0].iter().zip(&results[1]).map(<[_; 2]>::from) {
            let item = both(|side| {
                let sought = &leads[side].sought;
                let is_item = !sought.path.is_empty() && sought.value.is_some();
                if is_item {
                    sought.entered().found_in(&pair[side].0, &pair[side].1)
                } else {
                    Ok(None)
                }
            })?;
            if let [Some(ours), Some(theirs)] = item {
                (found, is_guess) = (Some((pair, [ours, theirs])), false);
                break;
            }
            let whole = pair.map(|it| Sought { value: Some(it.0.clone()), ..Sought::default() });
            if !is_guess && value_pair(pair, &whole)?.difference().is_some() {
                is_guess = found.is_some() || !leads[0].sought.path.is_empty();
                found.get_or_insert((pair, whole));
            }
        }
        let Some((pair, sought)) = found else { return Ok(None) };
        let label = format!("{}(...)", pair[0].1.top()?.code.qualname);
        let hops =
            both(|side| self.chains[side].hop_from_exit(&pair[side].1, &label, &sought[side]))?;
        let reason = format!("it follows the first call of `{label}` whose results differ");
        let open = OpenValue { line: None, label };
        let mut trail = self.follow_hops(open, hops, &value_pair(pair, &sought)?)?;
        trail.iter_mut().filter(|_| is_guess).for_each(|trail| trail.call_a_guess(&reason));
        Ok(trail)
    }
}

fn value_pair(pair: [&Held; 2], sought: &[Sought; 2]) -> Result<ValuePair> {
    let states = pair.map(|held| Rc::clone(&held.1));
    let held = [0, 1].map(|side| Some((sought[side].value.clone()?, Rc::clone(&states[side]))));
    ValuePair::new(held, states)
}

/// What recorded functions return to the lead's statement.
fn results(Lead { moment, .. }: &Lead<'_>) -> Result<Vec<Held>> {
    let (mut state, mut results): (State, _) = (start(moment)?.fork(), Vec::new());
    for step in state.step().0..=moment.end.step().0.min(state.step().0 + MAX_STEPS) {
        state.seek(Step(step))?;
        if state.event() == Event::Return
            && results.len() < MAX_CALLS
            && !is_hidden(state.top()?.code)
            && frame_after(&state)?.is_some_and(|caller| caller.id == moment.steps.frame)
        {
            results.extend(state.operand()?.map(|value| (value, state.fork().into())));
        }
    }
    Ok(results)
}
