//! The trace format: the only crate that knows the bytes in the shared buffer and on disk.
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
mod os;
pub mod ring;
mod token;
pub mod trace;

pub use codec::{Cursor, DecodeError, Decoder, Encoder, Prepared, Sink, TOKEN_ROOM};
pub use ids::{CodeId, FrameId, ObjectId, Step, StrandId, TextId};
pub use os::has_ended;
pub use token::{Ending, Part, Stream, Token, Value};
