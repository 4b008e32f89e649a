//! Everything that touches CPython's memory or calls it, behind safe types.
//!
//! One rule makes those types sound, and the `SAFETY` comments call it *the rule*: a handle
//! ([`Obj`], [`Frame`], [`Class`], …) is used only with the GIL held, on an object of the layout
//! that its type names, and while the interpreter keeps that object alive. The recorder runs none
//! of the program's code, so nothing dies while it works; handles kept for longer are withdrawn
//! by [`death`].

pub mod array;
mod builtin;
pub mod bypass;
mod class;
mod code;
mod containers;
pub mod context;
pub mod death;
pub mod disguise;
pub mod eval;
mod fatal;
pub mod follower;
mod frame;
pub mod global;
mod got;
pub mod in_place;
pub mod inlining;
mod intercept;
mod interpreter;
pub mod jit;
mod jump;
pub mod layout;
pub mod monitoring;
mod object;
pub mod opcodes;
pub mod probe;
pub mod process;
mod scalars;
mod spawn;
mod stack;
mod streams;
mod symbols;
mod tracing;
pub mod unseen_stores;

pub use class::{Class, Member, Storage, known};
pub use code::{CodeObj, Mark};
pub use containers::{Dict, Keys, Lookup, Set};
pub use frame::{Frame, Thread};
pub use interpreter::in_main_interpreter;
pub use object::{Obj, Owned, quietly};
pub use scalars::Chars;
pub use symbols::{silent_close_flag, stack_effect};

#[derive(Debug, thiserror::Error)]
pub enum Unsupported {
    #[error("ttd records CPython 3.11 to 3.15, not 3.{0}")]
    Version(u8),
    #[error("ttd records only the main interpreter")]
    SubInterpreter,
    #[error("this interpreter lacks {0}")]
    Symbol(&'static str),
    #[error("this interpreter's {0} is not laid out as ttd expects")]
    Layout(&'static str),
}

/// Chooses this interpreter's layouts and checks them. Nothing else here may run before it.
pub fn adapt(python: pyo3::Python<'_>) -> Result<(), Unsupported> {
    let minor = python.version_info().minor;
    interpreter::require_main()?;
    layout::choose(minor)?;
    symbols::resolve()?;
    class::find_known()?;
    disguise::unlist(Obj::of(&python.get_type::<pyo3::panic::PanicException>()));
    frame::check_layout()
}
