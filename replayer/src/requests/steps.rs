//! Many steps in one answer. What they have in common is written once.

use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;
use serde::Serialize;
use ttd_format::{FrameId, Step};

use crate::error::{Result, check_size};
use crate::session::Session;
use crate::state::SourcePlace;
use crate::store::Event;

#[derive(Default, Serialize)]
pub(super) struct Steps {
    sites: Vec<Site>,
    /// For each step, the index of its site, its frame and its depth.
    steps: Vec<(usize, FrameId, usize)>,
}

#[derive(Serialize)]
struct Site {
    event: &'static str,
    kind: Event,
    thread: u32,
    task: Option<String>,
    file: String,
    line: Option<u32>,
    function: String,
    source: Option<String>,
}

impl Session {
    pub(super) fn describe_steps(&mut self, steps: &[Step]) -> Result<Steps> {
        let (mut answer, mut known, mut size) = (Steps::default(), FxHashMap::default(), 0);
        for &step in steps {
            let state = self.seek(step, 0)?.state();
            let (frame, kind, thread) = (state.top()?, state.event(), state.thread());
            let task = state.task()?.map(|(_, name)| name);
            let site = match known.entry((state.code_id(), frame.line(), kind as u8, thread, task))
            {
                Entry::Occupied(site) => *site.get(),
                Entry::Vacant(vacant) => {
                    let SourcePlace { file, line, function, source, .. } = SourcePlace::of(&frame)?;
                    let (event, task) = (kind.name(), vacant.key().4.clone());
                    let texts = [&file, &function].into_iter().chain(&source).chain(&task);
                    size += texts.map(String::len).sum::<usize>();
                    check_size(size, "these steps")?;
                    let site = Site { event, kind, thread, task, file, line, function, source };
                    answer.sites.push(site);
                    *vacant.insert(answer.sites.len() - 1)
                }
            };
            answer.steps.push((site, frame.id, state.depth()));
        }
        Ok(answer)
    }
}
