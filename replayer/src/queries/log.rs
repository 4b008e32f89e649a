//! `log`: an expression's value each time a line was about to run.

use serde::Serialize;
use ttd_format::Token;

use super::{Asking, Moment, Page, Row};
use crate::breakpoints::{Lines, resolve};
use crate::command::Location;
use crate::eval::Expression;
use crate::{Error, Frame, Marks, Result};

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

impl Asking<'_> {
    pub(super) fn log(&self, at: &Location, text: &str, from: &Frame<'_>) -> Result<Page<Logged>> {
        let expression = Expression::parse(text)?;
        let lines = Lines::new(self.timeline, resolve(at, from)?)?;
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
            let at = Moment::at(state, step)?;
            let logged = expression.evaluate(&state.top()?).and_then(|result| {
                Ok(Logged::Text { text: result.to_str(state)?, marks: result.marks })
            });
            let what = match logged {
                Err(Error::Refused(error)) => Logged::Failed { error },
                logged => logged?,
            };
            Ok(Row { at, what })
        })
    }
}
