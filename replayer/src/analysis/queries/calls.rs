//! `calls`: each call, with its arguments and how it ended.

use rustc_hash::FxHashMap;
use serde::Serialize;
use ttd_format::{CodeId, FrameId, Step, Token};

use super::{Page, PageRow, QueryRun};
use crate::error::Result;
use crate::motion::breakpoints::{Location, resolve};
use crate::render::{Named, Shown};
use crate::state::{Frame, PlacedStep, State};
use crate::store::Event;

#[derive(Clone, Debug, Serialize)]
pub struct Called {
    /// How many recorded frames its stack has.
    pub depth: usize,
    /// As they were at the call.
    pub arguments: Vec<Named>,
    #[serde(flatten)]
    pub outcome: Outcome,
}

#[derive(Clone, Debug, Serialize)]
#[serde(tag = "outcome", rename_all = "snake_case")]
pub enum Outcome {
    Returned {
        end: Step,
        value: Shown,
    },
    /// There is no value for an exception that was thrown in without a step.
    Raised {
        end: Step,
        value: Option<Shown>,
    },
    Unfinished,
}

struct CallSpan {
    start: Step,
    /// Its latest raise.
    raise: Option<Step>,
    end: Option<Step>,
}

impl QueryRun<'_> {
    pub(super) fn calls(&self, function: Option<&str>, from: &Frame<'_>) -> Result<Page<Called>> {
        let sites = function.map(|name| resolve(&Location::Function(name.into()), from));
        let codes: Option<Vec<CodeId>> = sites.transpose()?.map(|it| it.into_keys().collect());
        let visit = |chunk| {
            let (mut events, held) = (Vec::new(), &self.timeline.directory(chunk)?.codes);
            if codes.as_ref().is_some_and(|it| !it.iter().any(|code| held.contains(code.0.into())))
            {
                return Ok(events);
            }
            self.timeline.chunk(chunk)?.outline(|now, token| {
                let event = match token {
                    Token::Call { .. } => Event::Call,
                    Token::Raise { .. } => Event::Raise,
                    Token::Return { .. } | Token::Unwind { .. } => Event::Return,
                    _ => return,
                };
                let top =
                    now.top().filter(|top| codes.as_ref().is_none_or(|it| it.contains(&top.code)));
                events.extend(top.map(|top| (now.step, top.frame, event)));
            })?;
            Ok(events)
        };
        let (mut hits, mut open) = (self.hits(), FxHashMap::<FrameId, usize>::default());
        self.each(self.steps(), visit, |(step, frame, event)| {
            if event == Event::Call {
                let kept = hits.offer(step, || CallSpan { start: step, raise: None, end: None });
                open.extend(kept.map(|index| (frame, index)));
            } else if let Some(&index) = open.get(&frame) {
                let call = &mut hits.kept[index];
                *(if event == Event::Raise { &mut call.raise } else { &mut call.end }) = Some(step);
                if event == Event::Return {
                    open.remove(&frame);
                }
            }
            hits.wants_more() || !open.is_empty()
        })?;
        // Results have a state of their own, so that each mostly moves forwards.
        let mut ends = from.state().fork();
        self.page(hits, |state, call| {
            let at = PlacedStep::at(state, call.start)?;
            let arguments = state.top()?.arguments()?.variables.into_iter().map(|variable| {
                let value = Shown::brief(state, &variable.value)?.through(&variable);
                Ok(Named { name: variable.name, value })
            });
            let arguments = arguments.collect::<Result<_>>()?;
            let outcome = outcome(&mut ends, &call)?;
            Ok(PageRow { at, what: Called { depth: state.depth(), arguments, outcome } })
        })
    }
}

fn outcome(state: &mut State, call: &CallSpan) -> Result<Outcome> {
    let mut operand = |step| {
        state.seek(step)?;
        state.operand()?.map(|value| Shown::brief(state, &value)).transpose()
    };
    let Some(end) = call.end else { return Ok(Outcome::Unfinished) };
    Ok(match operand(end)? {
        Some(value) => Outcome::Returned { end, value },
        None => Outcome::Raised { end, value: call.raise.map(operand).transpose()?.flatten() },
    })
}
