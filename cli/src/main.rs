//! The `ttd` command.
//!
//! Each module imports only from those listed before it.
//!
//! | Module | Holds |
//! | --- | --- |
//! | `open` | Opening a trace: bare, in a zip, or yet to be redacted. |
//! | `present` | The text that the front ends and commands share. |
//! | `record` | Launches a program and collects its trace. |
//! | `prompt` | A session driven by lines of text or JSON. |
//! | `tui` | The full-screen debugger. |
//! | `dap` | A session behind the Debug Adapter Protocol. |
//! | `commands` | The subcommands that read traces. |

mod commands;
mod dap;
mod open;
mod present;
mod prompt;
mod record;
mod tui;

use std::io::{self, ErrorKind, Write};
use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, Parser};
use clap_complete::Shell;

use commands::{diff, dump, info, replay, report, share};

/// Record a Python program, then step through it forwards and backwards.
#[derive(Parser)]
#[command(name = "ttd", version)]
#[command(after_help = "Examples:
  ttd record app.py --flag  # run it, and write trace.ttd
  ttd replay                # open that at the uncaught exception
  ttd help record           # the options and examples of a command")]
enum Command {
    /// Run a Python program and record it
    #[command(after_help = "Examples:
  ttd record app.py --flag          # what follows the script is its own
  ttd record -o bug.ttd -m app      # a module, to a named trace
  ttd record --include json app.py  # record a library too
  ttd record --max-size 50M app.py  # keep only the latest steps")]
    Record(record::Options),
    /// Step through a trace, forwards and backwards
    #[command(after_help = "Examples:
  ttd replay bug.ttd                  # full-screen; ? lists the keys
  ttd replay -c where -c 'why total'  # ask, and exit
  ttd replay --json -c locals         # for a script to read")]
    Replay(replay::Options),
    /// Show where two runs part, and the differing values that lead there
    #[command(after_help = "Examples:
  ttd diff good.ttd bad.ttd         # exit status 0 if they agree, 1 if not, 2 on trouble
  ttd diff --json good.ttd bad.ttd  # for a script to read")]
    Diff(diff::Options),
    /// Show what is in a trace and how the run ended
    #[command(after_help = "Examples:
  ttd info bug.ttd  # its processes, steps and redaction
  ttd info --json   # the same for trace.ttd, as JSON")]
    Info(info::Options),
    /// Print a trace's steps as JSON Lines
    #[command(after_help = "Examples:
  ttd dump bug.ttd                   # every step
  ttd dump --values --from 2 --to 5  # four steps, with their variables")]
    Dump(dump::Options),
    /// Write a smaller copy of a trace, to attach to a bug report
    #[command(after_help = "Examples:
  ttd share -o bug.zip                      # the steps before the failure, in 10 MB
  ttd share bug.ttd --drop-text -o bug.zip  # with no strings or output
  ttd share --redact Kx7pQ2mZ               # without a secret that ttd missed")]
    Share(share::Options),
    /// Print Markdown for the body of a bug report
    #[command(after_help = "Examples:
  ttd report bug.ttd > issue.md  # the failure, the stack and its variables")]
    Report(report::Options),
    /// Print a script that completes ttd's commands and options in a shell
    #[command(after_help = "Examples:
  ttd completions bash > ~/.local/share/bash-completion/completions/ttd
  ttd completions zsh > ~/.zfunc/_ttd  # a folder on $fpath
  ttd completions fish > ~/.config/fish/completions/ttd.fish")]
    Completions { shell: Shell },
    /// Serve an editor's debugger, over the Debug Adapter Protocol on stdin and stdout
    #[command(after_help = "Examples:
  ttd dap  # as the command of an editor's debug adapter")]
    Dap,
    /// Collect the recordings that a running program makes of itself
    #[command(hide = true)]
    Collect(record::serve::Options),
}

fn completions(shell: Shell) -> Result<()> {
    // The generators would offer hidden commands too.
    let all = Command::command();
    let public = all.get_subcommands().filter(|command| !command.is_hide_set()).cloned();
    let mut ttd = clap::Command::new("ttd").version(env!("CARGO_PKG_VERSION")).subcommands(public);
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut ttd, "ttd", &mut script);
    Ok(io::stdout().write_all(&script)?)
}

fn run(command: Command) -> Result<ExitCode> {
    let outcome = match command {
        Command::Record(options) => match record::run(&options)? {},
        Command::Collect(options) => record::serve::run(&options).map(|()| ExitCode::SUCCESS),
        Command::Dap => dap::run().map(|()| ExitCode::SUCCESS),
        Command::Replay(options) => replay::run(&options),
        Command::Diff(options) => diff::run(&options),
        Command::Info(options) => info::run(&options).map(|()| ExitCode::SUCCESS),
        Command::Share(options) => share::run(&options).map(|()| ExitCode::SUCCESS),
        Command::Report(options) => report::run(&options).map(|()| ExitCode::SUCCESS),
        Command::Completions { shell } => completions(shell).map(|()| ExitCode::SUCCESS),
        Command::Dump(options) => dump::run(&options).map(|()| ExitCode::SUCCESS),
    };
    // A reader such as `head` has had all that it wants.
    outcome.or_else(|error| match error.downcast_ref().map(io::Error::kind) {
        Some(ErrorKind::BrokenPipe) => Ok(ExitCode::SUCCESS),
        _ => Err(error),
    })
}

fn main() -> ExitCode {
    let command = Command::parse();
    let failure = if let Command::Diff(_) = command { diff::TROUBLE } else { 1 };
    run(command).unwrap_or_else(|error| {
        // It may quote a name from a trace.
        let lines =
            Vec::from_iter(present::with_causes(&error).lines().map(ttd_replayer::text::inert));
        let _ = writeln!(io::stderr(), "ttd: {}", lines.join("\n"));
        failure.into()
    })
}
