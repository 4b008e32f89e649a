//! `why`, and the links of its latest answer.

use ttd_format::Step;

use super::Session;
use super::reply::Reply;
use crate::analysis::why;
use crate::error::{Result, refuse};

impl Session {
    pub(super) fn why(&mut self, expression: &str) -> Result<Reply> {
        let links = why::why(expression, &self.frame()?, &self.state, &self.progress)?;
        self.links = links.iter().map(|link| link.step).collect();
        Ok(Reply::Why { links })
    }

    pub(super) fn linked_step(&self, number: usize) -> Result<Step> {
        match (self.links.get(number.wrapping_sub(1)), self.links.len()) {
            (Some(&step), _) => Ok(step),
            (None, 0) => refuse!(NotFound, "there is no link #{number}; `why EXPR` makes some"),
            (None, last) => refuse!(NotFound, "there is no link #{number}; the last is #{last}"),
        }
    }
}
