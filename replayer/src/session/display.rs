//! Expressions that are shown at every stop.

use super::{Displayed, Session};
use crate::error::{Result, refuse};
use crate::eval::Expression;
use crate::render::BRIEF;

impl Session {
    /// Adds an expression, and returns all that are displayed.
    pub fn display(&mut self, text: &str) -> Result<Vec<Displayed>> {
        let added = Expression::parse(text)?;
        if !self.displays.contains(&added) {
            self.displays.push(added);
        }
        Ok(self.displayed())
    }

    /// Removes an expression, or all, and returns those that are left.
    pub fn undisplay(&mut self, text: Option<&str>) -> Result<Vec<Displayed>> {
        let count = self.displays.len();
        self.displays.retain(|shown| text.is_some_and(|text| shown.to_string() != text));
        if let Some(text) = text.filter(|_| self.displays.len() == count) {
            refuse!(NotFound, "`{text}` is not displayed; `display` lists what is");
        }
        Ok(self.displayed())
    }

    /// In the selected frame. One that fails there does not fail the move.
    pub fn displayed(&self) -> Vec<Displayed> {
        let show = |expression: &Expression| {
            let evaluated = self.frame().and_then(|frame| expression.evaluate(&frame));
            let shown = evaluated.and_then(|it| it.shown(self.viewed(), BRIEF, usize::MAX));
            let error = shown.as_ref().err().map(ToString::to_string);
            Displayed { expression: expression.to_string(), value: shown.ok(), error }
        };
        self.displays.iter().map(show).collect()
    }
}
