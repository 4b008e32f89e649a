//! What `why` does not look into: the calls that a comprehension makes, and the sets that it forms.

use std::rc::Rc;

use ttd_format::Step;

use super::both;
use super::causes::{Causes, Subject};
use super::pairs::Leads;
use super::parting::{frame_after, start};
use super::symbols::is_hidden;
use super::trail::Trail;
use crate::analysis::why::leads::{Held, Lead};
use crate::analysis::why::sought::Sought;
use crate::error::Result;
use crate::state::State;
use crate::store::Event;
use crate::syntax::statements::{Form, Node};

/// How much of a statement is searched.
const MAX_STEPS: u64 = 200_000;
const MAX_CALLS: usize = 1000;

impl<'a> Causes<'_, 'a> {
    /// The call that gave the sought item, or else the first whose results differ.
    pub fn inner_call(&mut self, leads: &Leads<'a>) -> Result<Option<Trail>> {
        if !contains(&leads[0].node, &|node| matches!(node.form, Form::Scope(_))) {
            return Ok(None);
        }
        let results = both(|side| results(&leads[side]))?;
        let mut found = None;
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
                found = Some((pair, [ours, theirs]));
                break;
            }
            let whole = pair.map(|it| Sought { value: Some(it.0.clone()), ..Sought::default() });
            if found.is_none() && subject(pair, &whole)?.difference().is_some() {
                found = Some((pair, whole));
            }
        }
        let Some((pair, sought)) = found else { return Ok(None) };
        let label = format!("{}(...)", pair[0].1.top()?.code.qualname);
        let hops =
            both(|side| self.chains[side].hop_from_exit(&pair[side].1, &label, &sought[side]))?;
        self.within((None, label), hops, &subject(pair, &sought)?)
    }
}

fn subject(pair: [&Held; 2], sought: &[Sought; 2]) -> Result<Subject> {
    let states = pair.map(|held| Rc::clone(&held.1));
    let held = [0, 1].map(|side| Some((sought[side].value.clone()?, Rc::clone(&states[side]))));
    Subject::new(held, states)
}

/// What recorded functions return to the lead's statement.
fn results(Lead { moment, .. }: &Lead<'_>) -> Result<Vec<Held>> {
    let (mut state, mut results): (State, _) = (start(moment)?.fork(), Vec::new());
    for step in state.step().0..=moment.end.step().0.min(state.step().0 + MAX_STEPS) {
        state.seek(Step(step))?;
        if state.event() == Event::Return
            && results.len() < MAX_CALLS
            && !is_hidden(state.top()?.code)
            && frame_after(&state)?.is_some_and(|caller| caller.id == moment.turns.frame)
        {
            results.extend(state.operand()?.map(|value| (value, state.fork().into())));
        }
    }
    Ok(results)
}

/// Whether the expression makes a set on its way, which the trace does not hold.
pub fn forms_set(Lead { moment, node, .. }: &Lead<'_>) -> bool {
    contains(node, &|node| {
        let (text, first) = (moment.source.text(node), node.children.first());
        let after_first =
            first.and_then(|it| text.get(it.span.end.checked_sub(node.span.start)?..));
        match node.form {
            Form::Call(_) => text.starts_with("set(") || text.starts_with("frozenset("),
            Form::Scope(_) | Form::Other => {
                text.starts_with('{')
                    && !text.starts_with("{**")
                    && after_first.is_some_and(|it| !it.trim_start().starts_with(':'))
            }
            _ => false,
        }
    })
}

fn contains(node: &Node, is_wanted: &impl Fn(&Node) -> bool) -> bool {
    is_wanted(node) || node.children.iter().any(|child| contains(child, is_wanted))
}
