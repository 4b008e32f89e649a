//! `why`, and the links of its latest answer.

use ttd_format::Step;

use super::Session;
use crate::error::refuse;
use crate::{Reply, Result, why};

impl Session {
    pub(super) fn why(&mut self, expression: &str) -> Result<Reply> {
        let links = why::why(expression, &self.frame()?, &self.state, &self.progress)?;
        self.links = links.iter().map(|link| link.step).collect();
        Ok(Reply::Why { links })
    }

    pub(super) fn linked_step(&self, number: usize) -> Result<Step> {
        match (self.links.get(number.wrapping_sub(1)), self.links.len()) {
            (Some(&step), _) => Ok(step),
            (None, 0) => refuse!("there is no link #{number}; `why EXPR` makes some"),
            (None, last) => refuse!("there is no link #{number}; the last is #{last}"),
        }
    }
}
