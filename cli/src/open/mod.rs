//! Opens the trace that a command is given.

pub mod archive;

use std::io::{self, ErrorKind, Write};
use std::path::PathBuf;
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
        let trace = self.open()?;
        if !trace.is_indexed() {
            let state = match trace.halt() {
                Some(Halt::Running) => "is still being recorded",
                Some(Halt::Cut) => "is cut short, or its recording never finished",
                _ => "is cut short, as its recording had to stop",
            };
            let path = self.path.display();
            let _ = writeln!(
                io::stderr(),
                "ttd: {path} {state}; the run may have gone on past its last step"
            );
        }
        read(&trace).map_err(|error| match error.is::<ttd_replayer::Error>() {
            true => error.context(self.path.display().to_string()),
            false => error,
        })
    }

    fn open(&self) -> Result<Arc<Trace>> {
        let opened = match archive::is_zip(&self.path) {
            true => archive::read(&self.path)
                .map(Trace::from_bytes)
                .with_context(|| format!("cannot open {}", self.path.display()))?,
            false => Trace::open(&self.path),
        };
        opened.map(Arc::new).map_err(|error| {
            let advice = match &error {
                TraceError::Newer(_) => "; upgrade ttd to read it",
                TraceError::Io(error) if error.kind() != ErrorKind::NotFound => "",
                _ => "; make a trace with `ttd record SCRIPT`",
            };
            anyhow!("cannot open {}: {error}{advice}", self.path.display())
        })
    }
}

impl TimelineArguments {
    /// As [`TraceArgument::read`].
    pub fn read<T>(&self, read: impl FnOnce(&Arc<Timeline>) -> Result<T>) -> Result<T> {
        self.trace.read(|trace| read(&Timeline::new(trace, self.process)?))
    }
}
