//! Expressions that are shown at every stop.

use super::Session;
use super::reply::{Displayed, Reply};
use crate::error::{Result, refuse};
use crate::eval::Expression;
use crate::render::BRIEF;

impl Session {
    pub(super) fn display(&mut self, text: Option<&str>) -> Result<Reply> {
        let added = text.map(Expression::parse).transpose()?;
        let is_new = |added: &Expression| !self.displays.contains(added);
        if let Some(added) = added.filter(is_new) {
            self.displays.push(added);
        }
        Ok(Reply::Displays { displays: self.displayed() })
    }

    pub(super) fn undisplay(&mut self, text: Option<&str>) -> Result<Reply> {
        let count = self.displays.len();
        self.displays.retain(|shown| text.is_some_and(|text| shown.to_string() != text));
        if let Some(text) = text.filter(|_| self.displays.len() == count) {
            refuse!(NotFound, "`{text}` is not displayed; `display` lists what is");
        }
        self.display(None)
    }

    /// In the selected frame. One that fails there does not fail the move.
    pub(super) fn displayed(&self) -> Vec<Displayed> {
        let show = |expression: &Expression| {
            let evaluated = self.frame().and_then(|frame| expression.evaluate(&frame));
            let shown = evaluated.and_then(|it| it.shown(self.viewed(), BRIEF, usize::MAX));
            let error = shown.as_ref().err().map(ToString::to_string);
            Displayed { expression: expression.to_string(), value: shown.ok(), error }
        };
        self.displays.iter().map(show).collect()
    }
}
