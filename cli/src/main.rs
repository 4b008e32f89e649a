//! The `ttd` command.

mod archive;
mod dump;
mod info;
mod open;
mod record;
mod redact;
mod replay;
mod report;
mod share;
mod tui;

use std::io::{self, ErrorKind, Write};
use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;

/// Record a Python program, then step through it forwards and backwards.
#[derive(Parser)]
#[command(name = "ttd", version)]
enum Command {
    /// Run a Python program and record it
    Record(record::Options),
    /// Step through a trace, forwards and backwards
    Replay(replay::Options),
    /// Show what is in a trace and how the run ended
    Info(info::Options),
    /// Print a trace's steps as JSON Lines
    Dump(dump::Options),
    /// Write a smaller copy of a trace, to attach to a bug report
    Share(share::Options),
    /// Print Markdown for the body of a bug report
    Report(report::Options),
    /// Collect the recordings that a running program makes of itself
    #[command(hide = true)]
    Collect(record::serve::Options),
}

fn run(command: Command) -> Result<ExitCode> {
    let outcome = match command {
        Command::Record(options) => match record::run(&options)? {},
        Command::Collect(options) => record::serve::run(&options).map(|()| ExitCode::SUCCESS),
        Command::Replay(options) => replay::run(&options),
        Command::Info(options) => info::run(&options).map(|()| ExitCode::SUCCESS),
        Command::Share(options) => share::run(&options).map(|()| ExitCode::SUCCESS),
        Command::Report(options) => report::run(&options).map(|()| ExitCode::SUCCESS),
        Command::Dump(options) => dump::run(&options).map(|()| ExitCode::SUCCESS),
    };
    // A reader such as `head` has had all that it wants.
    outcome.or_else(|error| match error.downcast_ref().map(io::Error::kind) {
        Some(ErrorKind::BrokenPipe) => Ok(ExitCode::SUCCESS),
        _ => Err(error),
    })
}

fn main() -> ExitCode {
    run(Command::parse()).unwrap_or_else(|error| {
        // It may quote a name from a trace.
        let lines = Vec::from_iter(format!("{error:#}").lines().map(ttd_replayer::render::inert));
        let _ = writeln!(io::stderr(), "ttd: {}", lines.join("\n"));
        ExitCode::FAILURE
    })
}
