//! The answer to any command. Programs read its JSON, so its names are an interface.

use serde::Serialize;

use super::table::CommandSpec;
use crate::analysis::dis::Disassembly;
use crate::analysis::queries::Rows;
use crate::analysis::why::Link;
use crate::motion::breakpoints::BreakpointInfo;
use crate::render::Shown;
use crate::session::{
    Displayed, Listing, PlacedMark, ProcessRow, StackEntry, StackRow, Stop, Variables,
};
use crate::state::SourcePlace;

#[derive(Clone, Debug, Serialize)]
#[serde(tag = "reply", rename_all = "snake_case")]
#[expect(clippy::large_enum_variant, reason = "there is one for each command")]
pub enum Reply {
    Stop(Stop),
    /// The frame that is now selected.
    Frame(SourcePlace),
    Stack {
        /// Outermost first.
        frames: Vec<StackEntry>,
    },
    Listing(Listing),
    Variables(Variables),
    Value(Shown),
    Displays {
        displays: Vec<Displayed>,
    },
    Disassembly(Disassembly),
    Why {
        links: Vec<Link>,
    },
    BreakpointSet(BreakpointInfo),
    Breakpoints {
        breakpoints: Vec<BreakpointInfo>,
    },
    Cleared {
        breakpoints: Vec<BreakpointInfo>,
    },
    Marks {
        marks: Vec<PlacedMark>,
    },
    Threads {
        threads: Vec<StackRow>,
    },
    Tasks {
        tasks: Vec<StackRow>,
    },
    Processes {
        processes: Vec<ProcessRow>,
    },
    Help {
        commands: Vec<&'static CommandSpec>,
    },
    Quit,
    #[serde(untagged)]
    Rows(Rows),
}
