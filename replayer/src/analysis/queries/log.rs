//! `log`: an expression's value each time a line was about to run.

use serde::Serialize;
use ttd_format::Token;

use super::{Page, PageRow, QueryRun};
use crate::error::Result;
use crate::eval::Expression;
use crate::motion::breakpoints::{LineInstructions, Location, resolve};
use crate::state::{Frame, Marks, PlacedStep};

#[derive(Clone, Debug, Serialize)]
#[serde(untagged)]
pub enum Logged {
    Text {
        /// As `print` would write it.
        text: String,
        #[serde(flatten)]
        marks: Marks,
    },
    Failed {
        error: String,
    },
}

impl QueryRun<'_> {
    pub(super) fn log(&self, at: &Location, text: &str, from: &Frame<'_>) -> Result<Page<Logged>> {
        let expression = Expression::parse(text)?;
        let lines = LineInstructions::new(self.timeline, resolve(at, from)?)?;
        let visit = |chunk| {
            let mut steps = Vec::new();
            if lines.may_be_in(&*self.timeline.directory(chunk)?) {
                self.timeline.chunk(chunk)?.outline(
                    #[inline(always)]
                    |now, token| {
                        if let Token::Line { at } = token
                            && now.top().is_some_and(|top| lines.has(top.code, at))
                        {
                            steps.push(now.step);
                        }
                    },
                )?;
            }
            Ok(steps)
        };
        let mut hits = self.hits();
        self.each(self.steps(), visit, |step| {
            hits.offer(step, || step);
            hits.wants_more()
        })?;
        self.page(hits, |state, step| {
            let at = PlacedStep::at(state, step)?;
            let logged = expression.evaluate(&state.top()?).and_then(|result| {
                let (text, marks) = result.to_str(state)?;
                Ok(Logged::Text { text, marks })
            });
            let what = match logged {
                Err(error) if error.is_about_question() => {
                    Logged::Failed { error: error.to_string() }
                }
                logged => logged?,
            };
            Ok(PageRow { at, what })
        })
    }
}
