//! How a run ends.

use std::sync::Arc;

use ttd_format::Step;
use ttd_format::trace::Exit;

use crate::error::Result;
use crate::search::{Progress, landmarks};
use crate::state::State;
use crate::store::{Event, Timeline};

/// Whether the run went on past the trace's last step.
pub fn is_cut_short(timeline: &Timeline) -> bool {
    timeline.lacks_end() || timeline.end().is_unseen()
}

/// Where a process failed. A pool ends its workers with a signal, which is no failure.
pub fn failure(timeline: &Arc<Timeline>, progress: &Progress) -> Result<Option<State>> {
    let id = timeline.process().id;
    let is_first = timeline.trace().processes().first().is_some_and(|first| first.id == id);
    let may_have_failed = is_first || timeline.end().is_own_failure();
    let crash = landmarks::crash(timeline, progress)?.filter(|_| may_have_failed);
    let crash = if crash.is_none() { failing_exit(timeline, progress)? } else { crash };
    crash.map(|step| State::new(timeline, step)).transpose()
}

/// The raise that ends the recorded code of a process with a failing status, as `sys.exit` does.
fn failing_exit(timeline: &Arc<Timeline>, progress: &Progress) -> Result<Option<Step>> {
    let has_failed = matches!(timeline.process().exit, Some(Exit::Status(status)) if status != 0);
    let mut chunks = 0..timeline.process().chunks.len();
    let Some(chunk) = chunks.rfind(|&chunk| has_failed && timeline.summary(chunk).raises > 0)
    else {
        return Ok(None);
    };
    let is_unwound = State::new(timeline, timeline.last_step())?.event() == Event::Unwind;
    match timeline.directory(chunk)?.raises.last().and_then(|raise| raise.exception) {
        Some(exception) if is_unwound && !timeline.lacks_end() => {
            landmarks::origin(timeline, exception, progress)
        }
        _ => Ok(None),
    }
}
