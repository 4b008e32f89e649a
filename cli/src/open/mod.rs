//! Opens the trace that a command is given.

pub mod archive;
pub mod unredacted;

use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, anyhow};
use ttd_format::trace::{Halt, Trace, TraceError};
use ttd_replayer::Timeline;

#[derive(clap::Args)]
pub struct TraceArgument {
    /// The trace file, or a zip that holds one
    #[arg(value_name = "TRACE", default_value = "trace.ttd")]
    pub path: PathBuf,
}

#[derive(clap::Args)]
pub struct TimelineArguments {
    #[command(flatten)]
    trace: TraceArgument,
    /// The process, as `ttd info` numbers them [default: the first that has steps]
    #[arg(long, value_name = "N")]
    process: Option<u32>,
}

impl TraceArgument {
    /// Runs `read` on the trace, and adds the path to what it finds wrong there.
    pub fn read<T>(&self, read: impl FnOnce(&Arc<Trace>) -> Result<T>) -> Result<T> {
        let (file, trace) = self.open()?;
        let path = self.path.display();
        if !trace.is_indexed() {
            let state = match trace.halt() {
                Some(Halt::Running) => "is still being recorded",
                Some(Halt::Cut) => "is cut short, or its recording never finished",
                _ => "is cut short, as its recording had to stop",
            };
            let _ = writeln!(
                io::stderr(),
                "ttd: {path} {state}; the run may have gone on past its last step"
            );
        }
        if file != self.path && trace.halt() != Some(Halt::Running) {
            let _ = writeln!(
                io::stderr(),
                "ttd: read {path} from {}, which may hold secrets; `ttd share` makes a copy to attach",
                file.display()
            );
        }
        read(&trace).map_err(|error| match error.is::<ttd_replayer::Error>() {
            true => error.context(path.to_string()),
            false => error,
        })
    }

    /// The trace, and the file that it was found in. No command sees an unfinished redaction.
    fn open(&self) -> Result<(PathBuf, Arc<Trace>)> {
        let mut file = unredacted::file_for(&self.path);
        let trace = open_file(&file).or_else(|_| {
            // A recording takes the trace's name as it ends, which may have been just now.
            file = unredacted::file_for(&self.path);
            open_file(&file)
        })?;
        let trace = ttd_redact::redact_in_memory(trace, &file)
            .with_context(|| format!("cannot remove the secrets from {}", file.display()))?;
        Ok((file, Arc::new(trace)))
    }
}

fn open_file(file: &Path) -> Result<Trace> {
    let opened = match archive::is_zip(file) {
        true => archive::read(file)
            .map(Trace::from_bytes)
            .with_context(|| format!("cannot open {}", file.display()))?,
        false => Trace::open(file),
    };
    opened.map_err(|error| {
        let advice = match &error {
            TraceError::Newer(_) => "; upgrade ttd to read it",
            TraceError::Io(error) if error.kind() != ErrorKind::NotFound => "",
            _ => "; make a trace with `ttd record SCRIPT`",
        };
        anyhow!("cannot open {}: {error}{advice}", file.display())
    })
}

impl TimelineArguments {
    /// As [`TraceArgument::read`].
    pub fn read<T>(&self, read: impl FnOnce(&Arc<Timeline>) -> Result<T>) -> Result<T> {
        self.trace.read(|trace| read(&Timeline::new(trace, self.process)?))
    }
}
