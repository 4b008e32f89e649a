//! Notes in some directories of what many chunks touched, so that the walk back to an object's
//! last change reads a few directories however long the run is.

use serde::{Deserialize, Serialize};

use super::{Chunk, IdSet};
use crate::Step;

/// Each level spans this many of the one below, and the first this many chunks.
const FAN_OUT: u64 = 16;
const LEVELS: usize = 4;
/// Past this many runs, a set takes in the ids between its closest ones.
const MAX_RUNS: usize = 1024;

/// Speaks of its own chunk, and of the earlier ones whose first step is after `since`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Lookback {
    pub since: Step,
    /// At least the objects that they snapshot or change.
    pub touched: IdSet,
}

/// The lookbacks of one process that are yet to be written.
#[derive(Default)]
pub(super) struct Lookbacks {
    chunks: u64,
    open: [Lookback; LEVELS],
}

impl Lookbacks {
    /// Takes the process's next chunk, and gives it the lookbacks that end there.
    pub fn add(&mut self, chunk: &mut Chunk) {
        let Chunk { summary, directory, .. } = chunk;
        let next = || Lookback { since: summary.first_step, touched: IdSet::default() };
        let mut count = self.chunks;
        self.chunks += 1;
        if count == 0 {
            return self.open.fill_with(next);
        }
        let mut news = directory.snapshotted.clone();
        news.add(&directory.changed);
        for open in &mut self.open {
            open.touched.add(&news);
            open.touched.coarsen(MAX_RUNS);
            if !count.is_multiple_of(FAN_OUT) {
                break;
            }
            count /= FAN_OUT;
            news = open.touched.clone();
            directory.lookbacks.push(std::mem::replace(open, next()));
        }
    }
}
