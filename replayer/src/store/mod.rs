//! A process's chunks, decoded and cached, and the stacks and objects that their tokens rebuild.

mod cache;
mod changes;
mod chunk;
mod heap;
pub(crate) mod instruction;
mod machine;
mod object;
mod outline;
pub mod output;
mod process_end;
mod timeline;
mod value;

pub(crate) use cache::Cache;
pub(crate) use changes::{Changes, HeapChange};
pub(crate) use chunk::Chunk;
pub(crate) use heap::Heap;
pub(crate) use machine::{Activation, GLOBALS, Machine, NAMESPACE, SLOTS};
pub use machine::{BareStep, Event};
pub use object::Object;
pub(crate) use outline::{Outline, Running};
pub use process_end::{Cutoff, ProcessEnd};
pub(crate) use timeline::Drifts;
pub use timeline::Timeline;
pub(crate) use value::parse_hex;
pub use value::{Description, Value};
