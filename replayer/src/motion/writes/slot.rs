//! Reads one slot of one frame off the tokens.

use ttd_format::{FrameId, Token, Value as Raw};

use super::tracker::Tracker;
use crate::error::Result;
use crate::store::{Chunk, Outline, Running, SLOTS};

pub(super) struct Slot {
    frame: FrameId,
    slot: usize,
    value: Raw,
}

impl Slot {
    pub fn new(frame: FrameId, slot: usize) -> Self {
        Self { frame, slot, value: Raw::Unbound }
    }

    #[inline(always)]
    pub fn is_touched(&self, now: &Outline, token: Token<'_>) -> bool {
        let is_running = || now.top().is_some_and(|top| top.frame == self.frame);
        match token {
            Token::Local { slot } | Token::LocalAdd { slot, .. } => {
                slot as usize == self.slot && is_running()
            }
            Token::Call { .. } => is_running(),
            Token::Frame { frame, .. } => frame == self.frame,
            _ => false,
        }
    }

    /// Takes in a token for which [`Slot::is_touched`] holds.
    pub fn apply(
        &mut self,
        chunk: &Chunk,
        now: &Outline,
        token: Token<'_>,
        tracker: &mut Tracker,
    ) -> Result<()> {
        self.value = match (token, self.value) {
            (Token::LocalAdd { delta, .. }, Raw::Int(old)) => Raw::Int(old.wrapping_add(delta)),
            (Token::Local { .. }, _) => chunk.value(now.cursor, 0)?,
            _ => chunk.value(now.cursor, SLOTS + self.slot)?,
        };
        let value = chunk.resolve(self.value)?;
        if let Token::Frame { frame, code, .. } = token {
            tracker.describe(now.step, Some(Running { frame, code, line: None }), value);
        } else {
            tracker.is_described = true;
            tracker.see(now.step, now.top(), None, Some(value));
        }
        Ok(())
    }
}
