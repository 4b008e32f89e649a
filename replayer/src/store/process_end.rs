//! How a process ended: the one reading of all that a trace says about that.

use serde::Serialize;
use ttd_format::Ending;
use ttd_format::trace::{Exit, Halt, ProcessInfo};

/// A status or signal is known only if `ttd record` or a recorded process waited for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum ProcessEnd {
    Exited {
        status: Option<i32>,
    },
    /// The interpreter shut down, or the recorded block ended, and no status is known.
    Finished,
    /// An exception ended it. After `KeyboardInterrupt` the interpreter signals itself.
    Uncaught {
        status: Option<i32>,
        signal: Option<i32>,
    },
    /// It saw the signal coming, so the trace reaches the very line.
    Crashed {
        signal: i32,
    },
    /// It had no warning, so it may have got a few lines past its last step.
    Killed {
        signal: Option<i32>,
    },
    /// It became another program, by `exec`.
    Replaced,
    /// It and its recording were under way when the trace was read.
    Running,
    /// It was still running when the program, and so the recording, ended.
    Outlived,
    /// Its recording stopped first. Whatever it did later is not in the trace.
    Unrecorded {
        cause: Cutoff,
        status: Option<i32>,
        signal: Option<i32>,
    },
}

/// Why a recording stopped before its process did.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Cutoff {
    /// `ttd record` was killed, or the file has lost its end.
    Cut,
    DiskFull,
    FileLimit,
    /// The trace's bound cannot hold the program's code.
    Bound,
    /// The recorder or the collector gave up.
    Fault,
}

impl ProcessEnd {
    pub fn of(process: &ProcessInfo) -> Self {
        let (status, signal) = match process.exit {
            Some(Exit::Status(status)) => (Some(status), None),
            Some(Exit::Signal(signal)) => (None, Some(signal)),
            _ => (None, None),
        };
        let unrecorded = |cause| Self::Unrecorded { cause, status, signal };
        if process.fault.is_some() || process.ending == Some(Ending::GaveUp) {
            return unrecorded(Cutoff::Fault);
        }
        if process.uncaught.is_some() && status != Some(0) {
            return Self::Uncaught { status, signal };
        }
        match (process.exit, process.ending) {
            (Some(Exit::Unseen(Halt::Running)), _) => Self::Running,
            (Some(Exit::Unseen(Halt::Cut)), _) => unrecorded(Cutoff::Cut),
            (Some(Exit::Unseen(Halt::DiskFull)), _) => unrecorded(Cutoff::DiskFull),
            (Some(Exit::Unseen(Halt::FileLimit)), _) => unrecorded(Cutoff::FileLimit),
            (Some(Exit::Unseen(Halt::Bound)), _) => unrecorded(Cutoff::Bound),
            (Some(Exit::Unseen(Halt::Error)), _) => unrecorded(Cutoff::Fault),
            (Some(Exit::Outlived), _) => Self::Outlived,
            (Some(Exit::Replaced), _) => Self::Replaced,
            (Some(Exit::Signal(signal)), _) if process.fatal.is_some() => Self::Crashed { signal },
            (Some(Exit::Signal(_)), _) | (None, None) => Self::Killed { signal },
            (None, Some(Ending::Finished)) => Self::Finished,
            (Some(Exit::Status(_)), _) | (None, Some(_)) => Self::Exited { status },
        }
    }

    /// Whether the process went on, unrecorded, past the trace's last step.
    pub fn is_unseen(self) -> bool {
        matches!(self, Self::Running | Self::Outlived | Self::Unrecorded { .. })
    }

    /// Whether the file breaks off while the process runs, so that its newest step matters most.
    pub fn is_interrupted(self) -> bool {
        match self {
            Self::Unrecorded { cause, .. } => cause != Cutoff::Fault,
            end => end == Self::Running,
        }
    }

    /// Whether it was the process's own doing. A kill may be routine, as when a pool ends its
    /// workers.
    pub fn is_own_failure(self) -> bool {
        matches!(self, Self::Uncaught { .. } | Self::Crashed { .. })
    }
}
