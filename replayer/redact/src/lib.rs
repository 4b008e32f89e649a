//! Removes secrets from a trace.
//!
//! A recording goes through a [`WatchedWriter`], which learns the secrets in all that it writes. A
//! secret may come to light long after it first appeared, so a trace that has any is then copied
//! without them. Until then the trace says that its redaction is unfinished. Whatever leaves the
//! machine is made from a [`Shareable`], and making one finishes the job.
//!
//! A name, a shape or a prompt makes a *claim* on a text. That and the text's looks give its
//! *reach*: only there, wherever it is a field, or everywhere. `claim.rs` has the rule.
//!
//! Each module imports only those above it.
//!
//! | Module | Job |
//! | --- | --- |
//! | `error` | What can go wrong |
//! | `chunk_view` | Reads a chunk, fresh or from a trace |
//! | `fields` | Every text of the format, with its kind |
//! | [`looks`] | What a text looks like |
//! | `claim` | Whether a text is a secret, and where it is removed |
//! | `names` | What a name claims |
//! | `encodings` | Reads through escapes, base64 and hexadecimal |
//! | `python` | Tells a source's strings from its code |
//! | `prose` | Where a password is only a word of the source |
//! | `shapes` | Secrets that a text gives away by itself |
//! | `text_set` | A compact set of texts |
//! | `sieve` | Rules out most texts quickly |
//! | `cut` | Where a secret is in a text, and what takes its place |
//! | `forms` | The other texts that give a secret away |
//! | `search` | Finds known secrets in a text |
//! | `bounded_matcher` | The secrets that are too many to list |
//! | `secrets` | The secrets found, and their labels |
//! | `matcher` | Those that are listed, as a set to search for |
//! | `marks` | What is known of each object |
//! | `holders` | Follows secret-like names to their values |
//! | `namespaces` | Which objects hold names |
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
mod claim;
mod cut;
mod encodings;
mod error;
mod fields;
mod finder;
mod forms;
mod holders;
pub mod looks;
mod marks;
mod matcher;
mod names;
mod namespaces;
mod pieces;
mod prose;
mod python;
mod rewrite;
mod search;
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
