//! Removes secrets from a trace.
//!
//! A recording goes through a [`WatchedWriter`], which learns the secrets in all that it writes. A
//! secret may come to light long after it first appeared, so a trace that has any is then copied
//! without them. Until then the trace says that its redaction is unfinished. Whatever leaves the
//! machine is made from a [`Shareable`], and making one finishes the job.
//!
//! Each module imports only those above it.
//!
//! | Module | Job |
//! | --- | --- |
//! | `error` | What can go wrong |
//! | `chunk_view` | Reads a chunk, fresh or from a trace |
//! | [`looks`] | What a text looks like |
//! | `names` | Which names are secret-like |
//! | `shapes` | Secrets that their own form gives away |
//! | `text_set` | A compact set of texts |
//! | `sieve` | Rules out most texts quickly |
//! | `cut` | Where a secret is in a text, and what takes its place |
//! | `patterns` | The spellings by which a secret is sought |
//! | `bounded_matcher` | Finds the secrets that are too many to list |
//! | `secrets` | The secrets found, and their labels |
//! | `matcher` | Finds known secrets in a text |
//! | `marks` | What is known of each object |
//! | `holders` | Follows secret-like names to their values |
//! | `pieces` | Joins texts that were logged in pieces |
//! | `source` | Keeps positions right in an edited source file |
//! | `finder` | Learns the secrets of a run |
//! | `rewrite` | Copies a trace without them |
//! | `writer` | The way in, while recording |
//! | `suspects` | What is left that looks most like a secret |
//! | `shareable` | The way out, to other people |

#![forbid(unsafe_code)]

mod bounded_matcher;
mod chunk_view;
mod cut;
mod error;
mod finder;
mod holders;
pub mod looks;
mod marks;
mod matcher;
mod names;
mod patterns;
mod pieces;
mod rewrite;
mod secrets;
mod shapes;
mod shareable;
mod sieve;
mod source;
mod suspects;
mod text_set;
mod writer;

pub use error::{Error, Result};
pub use shareable::{Shareable, redact_in_memory};
pub use suspects::Suspects;
pub use writer::{Closed, FoundSecrets, WatchedWriter};
