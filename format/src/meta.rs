//! What a recording says once: its processes, code objects and sources.

use serde::{Deserialize, Serialize};

use crate::{CodeId, Step};

/// A message from a recorded process to the collector.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Announcement {
    /// Always a process's first token.
    Process(Process),
    /// A file as it is on disk, sent before the first code from it and again once it has changed.
    /// Later code with this `file`, in this process and those forked from it, may be from it.
    Source {
        file: String,
        #[serde(with = "serde_bytes")]
        bytes: Vec<u8>,
        origin: Origin,
    },
    Code(Box<Code>),
    /// Variables as [`environment`] gives them, for their secrets to be removed. Never stored.
    Environment(#[serde(with = "serde_bytes")] Vec<u8>),
    /// What was typed at a prompt for a password, for it to be removed. Never stored.
    Typed(#[serde(with = "serde_bytes")] Vec<u8>),
    /// Why the recorder gave up.
    Fault(String),
    /// The process is calling `exec`, or that call has failed.
    Exec {
        is_under_way: bool,
    },
}

/// Where a source was found, which says how far it can be trusted to be the text that ran.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Origin {
    /// A command or a notebook's cell: UTF-8, whatever its coding line says.
    Typed,
    /// The interpreter's standard input.
    Input,
    /// A file that is older than any code that the process has loaded from it.
    SettledFile,
    /// A file that may have been written after its code was compiled.
    RecentFile,
}

/// This process's variables, each as `NAME=value` and a zero byte.
pub fn environment() -> Vec<u8> {
    let variables = std::env::vars_os().map(|(name, value)| {
        [name.as_encoded_bytes(), b"=", value.as_encoded_bytes(), b"\0"].concat()
    });
    variables.flatten().collect()
}

/// A signal that a process crashed with, as seen from inside.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Fatal {
    pub signal: i32,
    /// Innermost first, as far as the interpreter's loop.
    pub backtrace: Vec<String>,
    pub scene: Scene,
}

/// Where the thread that crashed was.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Scene {
    /// Its latest step.
    pub step: Option<Step>,
    /// The Python frames above its recorded ones, innermost first.
    pub calls: Vec<UnrecordedCall>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct UnrecordedCall {
    pub file: String,
    pub function: String,
    pub line: Option<u32>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Process {
    pub pid: u32,
    pub parent_pid: u32,
    /// It began as a fork, so it may run code that its parent announced.
    pub forked: bool,
    /// As in `3.13.1`.
    pub python: String,
    pub executable: String,
    /// `sys.orig_argv`.
    pub argv: Vec<String>,
    pub directory: String,
    /// Set in a copy made by `ttd share`.
    #[serde(default)]
    pub shared: Option<Shared>,
}

/// What a shared copy cannot tell of a process from the steps that it keeps.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Shared {
    /// One past the last step of the original.
    pub end: Step,
    /// The step at which the process failed, if that was kept.
    pub crash: Option<Step>,
    pub lacks_text: bool,
    pub lacks_sources: bool,
}

/// A code object as the compiler made it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Code {
    pub id: CodeId,
    /// `co_filename`, made absolute if it names a file. If the code was compiled from some other
    /// text, as a template's is, ` (generated)` follows.
    pub file: String,
    /// The blake3 hash of its source text, filled in by the collector.
    pub source: Option<[u8; 32]>,
    pub module: String,
    pub qualname: String,
    pub first_line: u32,
    /// `co_flags`.
    pub flags: u32,
    /// The instruction at which a call starts.
    pub entry: u32,
    /// How many of the slots are parameters, `*args` and `**kwargs` included.
    pub parameters: u32,
    pub slots: Vec<Slot>,
    /// In rising order of `start`.
    pub spans: Vec<Span>,
    #[serde(with = "serde_bytes")]
    pub bytecode: Vec<u8>,
    /// `co_names`.
    pub names: Vec<String>,
    /// The `repr` of each of `co_consts`, cut where it is long.
    pub constants: Vec<String>,
    #[serde(with = "serde_bytes")]
    pub exception_table: Vec<u8>,
    /// It has no source because its file had changed by the time that it was read.
    #[serde(default)]
    pub is_source_changed: bool,
}

/// A local, cell or free variable.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Slot {
    pub name: String,
    /// The slot holds a cell, whose content is the variable's value.
    pub cell: bool,
}

/// The source position of the instructions from `start` up to the next span.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Span {
    pub start: u32,
    pub position: Position,
}

/// As in `co_positions()`; columns count UTF-8 bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Position {
    pub line: Option<u32>,
    pub end_line: Option<u32>,
    pub column: Option<u32>,
    pub end_column: Option<u32>,
}

impl Code {
    pub fn position(&self, at: u32) -> Position {
        let after = self.spans.partition_point(|span| span.start <= at);
        after.checked_sub(1).map_or_else(Position::default, |index| self.spans[index].position)
    }
}

impl Announcement {
    pub fn to_bytes(&self) -> Vec<u8> {
        rmp_serde::to_vec(self).expect("plain data always serialises")
    }
}
