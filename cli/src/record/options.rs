//! The arguments of `ttd record`.

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::{ArgGroup, ValueHint};
use ttd_format::trace::Names;
use ttd_ring::Settings;

use super::project::Project;

#[derive(clap::Args)]
#[command(
    override_usage = "ttd record [OPTIONS] <SCRIPT | -m MODULE | -c CODE | -> [ARG]...",
    group = ArgGroup::new("program").args(["script", "module", "code"]).required(true).multiple(true)
)]
pub struct Options {
    /// A Python file, a console script on PATH, or - for stdin; then the program's arguments
    #[arg(value_name = "SCRIPT", trailing_var_arg = true, value_hint = ValueHint::AnyPath)]
    pub(super) script: Vec<OsString>,

    /// Run a module, as `python -m` does
    #[arg(short = 'm', value_name = "MODULE", num_args = 1.., allow_hyphen_values = true)]
    pub(super) module: Vec<OsString>,

    /// Run a string, as `python -c` does
    #[arg(short = 'c', value_name = "CODE", num_args = 1.., allow_hyphen_values = true)]
    pub(super) code: Vec<OsString>,

    /// Where to write the trace [default: trace.ttd, moving an earlier one aside]
    #[arg(short, long, value_name = "FILE")]
    pub(super) output: Option<PathBuf>,

    /// The interpreter [default: the active environment's, else python3]
    #[arg(long, value_name = "EXE")]
    pub(super) python: Option<PathBuf>,

    /// Also record a path, module or module:qualname, which may have globs
    #[arg(long, value_name = "PATTERN", value_parser = pattern)]
    include: Vec<String>,

    /// Leave out code that matches
    #[arg(long, value_name = "PATTERN", value_parser = pattern)]
    exclude: Vec<String>,

    /// Record code that matches, in place of the default selection
    #[arg(long, value_name = "PATTERN", value_parser = pattern)]
    only: Vec<String>,

    /// Keep the trace within this size, such as 50M, by dropping the oldest steps
    #[arg(long, value_name = "SIZE", default_value = "1G", value_parser = size)]
    pub(super) max_size: u64,

    /// Cut a container after this many items
    #[arg(long, value_name = "N", default_value_t = Settings::default().max_items)]
    max_items: usize,

    /// Cut a string or bytes after this length
    #[arg(long, value_name = "N", default_value_t = Settings::default().max_text)]
    max_text: usize,

    /// Keep secrets, and copies of the environment, in the trace
    #[arg(long)]
    pub(super) no_redact: bool,

    /// Print no messages of ttd's own, but for errors
    #[arg(short, long)]
    pub(super) quiet: bool,
}

fn pattern(text: &str) -> Result<String, globset::Error> {
    globset::Glob::new(text).map(|_| text.to_owned())
}

fn size(text: &str) -> Result<u64, String> {
    const SMALLEST: u64 = 100_000;
    match text.parse::<bytesize::ByteSize>() {
        Ok(size) if size.0 >= SMALLEST => Ok(size.0),
        Ok(_) => Err("the smallest size is 100K".into()),
        Err(_) => Err("expected a size such as 500K, 50M or 2G".into()),
    }
}

impl Options {
    /// `None` if secrets are to be kept.
    pub(super) fn secret_names(&self, project: &Project) -> Option<Names> {
        (!self.no_redact).then(|| project.names())
    }

    pub(super) fn settings(&self, project: &Project) -> Result<Settings> {
        Ok(Settings {
            include: [&project.include[..], &self.include].concat(),
            exclude: [&project.exclude[..], &self.exclude].concat(),
            only: if self.only.is_empty() { &project.only } else { &self.only }.clone(),
            directory: std::env::current_dir().context("cannot find the current directory")?,
            max_items: self.max_items,
            max_text: self.max_text,
            max_size: self.max_size,
            keeps_environment: self.no_redact,
            collector_pid: std::process::id(),
        })
    }
}
