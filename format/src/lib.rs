//! The trace format: the only crate that knows a trace's bytes. It runs on any system.
//!
//! Each module imports only those above it.
//!
//! | Module | Job |
//! | --- | --- |
//! | `ids` | The numbers of steps, frames, objects, codes and texts |
//! | `label` | The marks that stand for removed text |
//! | `roles` | The names that a library's class defines |
//! | `object` | The kinds of object, and the fields of each |
//! | `token` | What a recorded process can say |
//! | `codec` | Tokens as bytes |
//! | `meta` | What is said once about a process or a code object |
//! | `bytecode` | CPython's opcodes and exception tables, for each version |
//! | `trace` | The file: chunks, records and the index |
//!
//! A recorded process writes a stream of [`Token`]s, cut into chunks that decode on their own.
//!
//! ```
//! use ttd_format::{Decoder, Encoder, Token};
//!
//! let mut encoder = Encoder::new(Vec::new());
//! encoder.put(Token::Line { at: 7 });
//! let bytes = encoder.sink;
//! assert_eq!(Decoder::new(&bytes).token(), Ok(Token::Line { at: 7 }));
//! ```

pub mod bytecode;
mod codec;
mod ids;
pub mod label;
pub mod meta;
pub mod object;
pub mod roles;
mod token;
pub mod trace;

pub use codec::{Cursor, DecodeError, Decoder, Encoder, Prepared, Sink, TOKEN_ROOM};
pub use ids::{CodeId, FrameId, ObjectId, Step, StrandId, TextId};
pub use token::{Ending, Part, Stream, Token, Value};
