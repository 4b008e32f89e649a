//! A pass over one chunk's tokens that knows which frame runs, and nothing of its variables.

use rustc_hash::FxHashMap;
use ttd_format::{CodeId, Cursor, FrameId, Step, StrandId, Token};

use super::Chunk;
use crate::error::Result;

#[derive(Clone, Copy)]
pub(crate) struct Running {
    pub frame: FrameId,
    pub code: CodeId,
    /// Its latest `line` step, or its call, if that is in this chunk.
    pub line: Option<Step>,
}

pub(crate) struct Outline {
    /// The step that the token is, or else the first that sees it.
    pub step: Step,
    /// Where the token starts.
    pub cursor: Cursor,
    stack: Vec<Running>,
}

impl Outline {
    /// For a call or a resume, this is the frame that starts.
    #[inline(always)]
    pub fn top(&self) -> Option<Running> {
        self.stack.last().copied()
    }
}

impl Chunk {
    /// Visits every token, values included.
    #[inline(always)]
    pub fn outline(&self, mut visit: impl FnMut(&Outline, Token<'_>)) -> Result<()> {
        let mut now =
            Outline { step: self.steps.start, cursor: Cursor::default(), stack: Vec::new() };
        let mut decoder = self.decoder(now.cursor);
        let (mut strand, mut next_frame) = (StrandId::default(), FrameId(0));
        let mut parked = FxHashMap::<StrandId, Vec<Running>>::default();
        let mut suspended = FxHashMap::<FrameId, Running>::default();
        while !decoder.is_at_end() {
            now.cursor = decoder.cursor;
            // Each arm has its own copy of `visit`, compiled for its token alone.
            match decoder.token()? {
                token @ Token::Line { .. } => {
                    if let Some(top) = now.stack.last_mut() {
                        top.line = Some(now.step);
                    }
                    visit(&now, token);
                    now.step.0 = now.step.0.wrapping_add(1);
                }
                token @ Token::Call { code, .. } => {
                    now.stack.push(Running { frame: next_frame, code, line: Some(now.step) });
                    next_frame.0 = next_frame.0.wrapping_add(1);
                    visit(&now, token);
                    now.step.0 = now.step.0.wrapping_add(1);
                }
                token @ Token::Return { .. } => {
                    visit(&now, token);
                    now.stack.pop();
                    now.step.0 = now.step.0.wrapping_add(1);
                }
                token @ Token::Value(_) => visit(&now, token),
                token @ Token::Local { .. } => visit(&now, token),
                token @ Token::LocalAdd { .. } => visit(&now, token),
                token @ Token::Set { .. } => visit(&now, token),
                token => {
                    match token {
                        Token::Resume { frame, .. } | Token::Push { frame } => {
                            now.stack.extend(suspended.remove(&frame));
                        }
                        Token::Frame { frame, code, .. } => {
                            suspended.insert(frame, Running { frame, code, line: None });
                        }
                        Token::Chunk { next_frame: first, .. } => next_frame = first,
                        Token::Strand { strand: next, .. } if next != strand => {
                            let stack = parked.remove(&next).unwrap_or_default();
                            parked.insert(strand, std::mem::replace(&mut now.stack, stack));
                            strand = next;
                        }
                        _ => {}
                    }
                    visit(&now, token);
                    match token {
                        Token::Unwind { .. } => drop(now.stack.pop()),
                        Token::Yield { .. } | Token::Pop => {
                            suspended.extend(now.stack.pop().map(|top| (top.frame, top)));
                        }
                        _ => {}
                    }
                    now.step.0 = now.step.0.wrapping_add(token.is_step().into());
                }
            }
        }
        Ok(())
    }
}
