//! CPython's memory and functions, behind safe types. It holds nothing that CPython calls.
//!
//! One rule makes those types sound, and the `SAFETY` comments call it *the rule*: a handle
//! ([`Obj`], [`Frame`], [`Class`], …) is used only with the GIL held, on an object of the layout
//! that its type names, and while the interpreter keeps that object alive. The recorder runs none
//! of the program's code, so nothing dies while it works; handles kept for longer are withdrawn
//! when their objects die.
//!
//! Only this module makes a handle from an address, or reads at an offset, without saying `unsafe`.

pub mod arguments;
pub mod array;
mod class;
mod code;
mod containers;
pub mod context;
pub mod evaluator;
mod frame;
pub mod global;
pub mod guard;
pub mod inlining;
mod interpreter;
pub mod jit;
pub mod layout;
pub mod marks;
mod object;
pub mod opcodes;
mod quiet;
mod scalars;
mod specialisation;
mod stack_limits;
mod symbols;

pub use class::{Class, Member, Storage, TypeSlot, known};
pub use code::CodeObj;
pub use containers::{Dict, Keys, Lookup};
pub use frame::{Frame, Thread, Tracer};
pub use interpreter::in_main_interpreter;
pub use object::{Obj, Owned};
pub use quiet::quietly;
pub use scalars::Chars;
pub use specialisation::generalise_list_append;
pub use symbols::{find as find_symbol, silent_close_flag, stack_effect};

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
    Class(Obj::of(&python.get_type::<pyo3::panic::PanicException>())).unlist();
    frame::check_layout()?;
    stack_limits::find()
}
