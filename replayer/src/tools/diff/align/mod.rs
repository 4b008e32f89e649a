//! Matches the steps of two runs, without looking at what values they compute.
//!
//! | Term | Meaning |
//! | --- | --- |
//! | flow | The main thread, an asyncio task, or an outermost call in another thread. |
//! | transition | A step on to another statement, or into or out of a function. |
//! | symbol | What a transition is compared by: a hash of its source, and its kind. |
//! | segment | A flow's transitions in one chunk. |
//! | divergence | What two flows do from where they part to where they rejoin. |

mod alignment;
mod ending;
mod run_path;
mod runs;
mod start;
mod symbols;
mod transitions;

pub use alignment::Divergence;
pub use ending::{failure, is_cut_short};
pub use run_path::{FlowPosition, RunPath};
pub use runs::{Counterpart, FlowPair, PartingPosition, Runs, first_snapshot};
pub use start::common_start;
pub use symbols::{Symbols, is_hidden, name};
pub use transitions::FlowId;

use crate::error::Result;

/// A pair, with `each` called for the good run's side and then for the bad run's.
pub fn both<T>(mut each: impl FnMut(usize) -> Result<T>) -> Result<[T; 2]> {
    Ok([each(0)?, each(1)?])
}
