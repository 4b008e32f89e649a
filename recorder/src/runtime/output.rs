//! Logs what the program writes, against the latest step of the thread that wrote it.

use rustc_hash::FxHashMap;
use ttd_format::{Step, Stream, Token, Value};

use super::recorder::Recorder;
use crate::cpython::Chars;

/// A longer write is logged in pieces, so that no chunk grows without bound.
const PIECE: usize = 1 << 18;

/// Each thread's latest step, as of the last change of strand.
#[derive(Default)]
pub struct LatestSteps {
    by_thread: FxHashMap<u32, Step>,
    counted: u64,
}

impl LatestSteps {
    /// The steps since the last call, of `steps` in all, were `thread`'s.
    pub fn count(&mut self, thread: u32, steps: u64) {
        if std::mem::replace(&mut self.counted, steps) < steps {
            self.by_thread.insert(thread, Step(steps - 1));
        }
    }
}

impl Recorder {
    /// For a thread that has made none, it is the latest step of any.
    pub fn latest_step_of(&mut self, thread: u32) -> Option<Step> {
        let steps = self.heap.log.steps;
        self.latest_steps.count(self.stacks.current.thread, steps);
        self.latest_steps.by_thread.get(&thread).copied().or(steps.checked_sub(1).map(Step))
    }

    pub fn output(&mut self, step: Step, stream: Stream, data: Chars<'_>, is_text: bool) {
        let log = &mut self.heap.log;
        let Some(ago) = log.steps.checked_sub(step.0 + 1) else { return };
        for start in (0..data.length()).step_by(PIECE) {
            if log.is_chunk_overfull() {
                log.start_chunk(false);
                self.needs_catch_up = true;
            }
            let text =
                log.passing_text(&data.part(start..data.length().min(start + PIECE)).encoded());
            log.put(Token::Output { stream, ago });
            log.value(if is_text { Value::Str(text) } else { Value::Bytes(text) });
        }
        log.producer().publish();
    }

    pub fn mark(&mut self, name: Option<&str>) {
        let log = &mut self.heap.log;
        if log.steps > 0 {
            let name = name.map(|name| log.passing_text(name.as_bytes()));
            log.put(Token::Mark);
            log.value(name.map_or(Value::None, Value::Str));
            log.producer().publish();
        }
    }
}
