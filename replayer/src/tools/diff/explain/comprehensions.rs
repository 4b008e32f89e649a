//! What `why` does not look into: the calls that a comprehension makes, and the sets that it forms.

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
use crate::syntax::statements::{Form, Node, Source};
use crate::tools::diff::align::{both, is_hidden};

/// How much of a statement is searched.
const MAX_STEPS: u64 = 200_000;
const MAX_CALLS: usize = 1000;

impl<'a> Explainer<'_, 'a> {
    /// The call that gave the sought item, or else the first whose results differ.
    pub(super) fn follow_inner_call(&mut self, leads: &LeadPair<'a>) -> Result<Option<Trail>> {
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
            if found.is_none() && value_pair(pair, &whole)?.difference().is_some() {
                found = Some((pair, whole));
            }
        }
        let Some((pair, sought)) = found else { return Ok(None) };
        let label = format!("{}(...)", pair[0].1.top()?.code.qualname);
        let hops =
            both(|side| self.chains[side].hop_from_exit(&pair[side].1, &label, &sought[side]))?;
        self.follow_hops(OpenValue { line: None, label }, hops, &value_pair(pair, &sought)?)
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

/// Whether the expression makes a set on its way, which the trace does not hold.
pub fn forms_set(source: &Source, node: &Node) -> bool {
    contains(node, &|node| {
        let (text, first) = (source.text(node), node.children.first());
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

#[cfg(test)]
mod tests {
    use super::*;

    fn has_set(text: &str) -> bool {
        let source = Source::parse(text);
        forms_set(&source, &source.statements[0].roots[0])
    }

    #[test]
    fn a_set_is_found_anywhere_in_an_expression() {
        for text in ["list(set(a))", "frozenset(a)", "[*{a, b}]", "','.join({x.y for x in a})"] {
            assert!(has_set(text), "{text}");
        }
    }

    #[test]
    fn a_dict_is_no_set() {
        for text in ["{}", "{a: b}", "{**a, b: c}", "{k : v for k, v in a}", "reset(a)", "a.set(b)"]
        {
            assert!(!has_set(text), "{text}");
        }
    }
}
