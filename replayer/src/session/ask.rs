//! Questions about the whole run, and `more`, which goes on with their answers.

use ttd_format::{FrameId, Step};

use super::Session;
use crate::analysis::queries::{More, Query, Rows, Window};
use crate::error::{Result, refuse};
use crate::state::State;

/// The latest question, as it was put.
pub(super) struct Asked {
    query: Query,
    /// Where its names were looked up, so that moving about does not change what they mean.
    state: State,
    frame: FrameId,
    /// The rows after those shown.
    rest: Option<Window>,
}

impl Session {
    /// Any part of an answer, with names as the selected frame sees them.
    pub fn rows(&self, query: &Query, window: Window) -> Result<Rows> {
        query.answer(&self.frame()?, window, &self.progress)
    }

    /// The first part of an answer, for [`Session::more`] to go on from.
    pub fn ask(&mut self, query: &Query) -> Result<Rows> {
        let (state, frame) = (self.viewed().fork(), self.frame()?.id);
        let mut asked = Asked { query: query.clone(), state, frame, rest: None };
        let rows = self.answer(&mut asked, Window::FIRST)?;
        self.asked = Some(asked);
        Ok(rows)
    }

    pub fn more(&mut self, which: More) -> Result<Rows> {
        let Some(mut asked) = self.asked.take() else {
            refuse!(Invalid, "`more` goes on with history, log, find, output, calls or exceptions")
        };
        let from = |from: Step| Some(Window { from, ..Window::FIRST });
        let window = match which {
            More::Next => asked.rest,
            More::All => asked.rest.map(|rest| Window { limit: Window::MAX_ROWS, ..rest }),
            More::From(step) => from(step),
            More::Here => from(self.state.step()),
        };
        let rows = window.map(|window| self.answer(&mut asked, window));
        self.asked = Some(asked);
        let Some(rows) = rows else {
            refuse!(Exhausted, "there is no more; `more 0` starts again")
        };
        rows
    }

    fn answer(&self, asked: &mut Asked, window: Window) -> Result<Rows> {
        let frame = asked.state.frame_with(asked.frame)?.map_or_else(|| asked.state.top(), Ok)?;
        let rows = asked.query.answer(&frame, window, &self.progress)?;
        let skip = window.skip + window.limit as u64;
        asked.rest =
            (rows.more() > 0).then_some(Window { from: window.from, skip, ..Window::FIRST });
        Ok(rows)
    }
}
