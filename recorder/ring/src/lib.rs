//! The shared buffer through which recorded processes hand their tokens to the collector.
//!
//! A session is a private directory with the [`Settings`], a control page, and for a moment each
//! new process's ring, which the collector maps and unlinks. What a process has published
//! outlives it, however it dies. A full ring makes it wait, but never for a dead collector.
//!
//! Each module imports only those above it.
//!
//! | Module | Job |
//! | --- | --- |
//! | `sys` | All that is particular to Linux and x86-64 |
//! | `settings` | What `ttd record` tells the processes that it records |
//! | `search_path` | The `PYTHONPATH` that leads an interpreter into a session |
//! | `shared` | The layout of the shared memory |
//! | `report` | News of a process that has no ring |
//! | `last_words` | What a process says of the signal that is killing it |
//! | `producer` | A recorded process's end |
//! | `consumer` | The collector's end |
//!
//! ```
//! use ttd_format::Sink;
//! use ttd_ring::{Hub, Producer};
//!
//! let session = tempfile::tempdir()?;
//! let hub = Hub::create(session.path())?;
//! let _presence = hub.attend()?;
//!
//! let mut producer = Producer::attach(session.path())?;
//! producer.write_all(b"tokens");
//! producer.publish();
//!
//! let mut received = Vec::new();
//! hub.accept()?[0].drain(|bytes| received.extend_from_slice(bytes));
//! assert_eq!(received, b"tokens");
//! # Ok::<(), std::io::Error>(())
//! ```

mod consumer;
mod last_words;
mod producer;
mod report;
mod search_path;
mod settings;
mod shared;
mod sys;

pub use consumer::{Consumer, Hub, Presence};
pub use last_words::LastWords;
pub use producer::{BURST, Burst, Producer};
pub use report::{Report, Reporter};
pub use search_path::{RECORDER_LINK, search_path};
pub use settings::Settings;
pub use shared::{make_spare, move_spare};
pub use sys::has_ended;
