//! Text as Python writes it, and as a terminal may be given it. Nothing here knows of a trace.

pub mod json;
mod printable;
pub mod repr;
mod spelling;
mod terminal;
mod utf8;

pub(crate) use spelling::closest;
pub use terminal::{inert, is_terminal_control};
pub(crate) use utf8::characters;
pub use utf8::code_points;
