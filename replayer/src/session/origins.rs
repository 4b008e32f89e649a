//! `why`, and the links of its latest answer.

use ttd_format::Step;

use super::Session;
use crate::analysis::why::{self, Link};
use crate::error::{Result, refuse};

impl Session {
    /// Where a value came from.
    pub fn origins(&self, expression: &str) -> Result<Vec<Link>> {
        why::why(expression, &self.frame()?, &self.state, &self.progress)
    }

    /// As [`Session::origins`], and keeps the links for [`Target::Link`](super::Target::Link).
    pub fn why(&mut self, expression: &str) -> Result<Vec<Link>> {
        let links = self.origins(expression)?;
        self.links = links.iter().map(|link| link.step).collect();
        Ok(links)
    }

    pub(super) fn linked_step(&self, number: usize) -> Result<Step> {
        match (self.links.get(number.wrapping_sub(1)), self.links.len()) {
            (Some(&step), _) => Ok(step),
            (None, 0) => refuse!(NotFound, "there is no link #{number}; `why EXPR` makes some"),
            (None, last) => refuse!(NotFound, "there is no link #{number}; the last is #{last}"),
        }
    }
}
