//! `ttd record`: starts the real interpreter as a child, and collects what it writes.
//!
//! The main thread stands in for the program, passing on signals and waiting for its end, while a
//! second thread drains the shared buffers into the trace.

mod collector;
mod launch;
mod options;
mod os;
mod output;
mod project;
pub mod serve;
mod session;
mod sources;

use std::io::Write;
use std::path::Path;
use std::process::{Command, ExitStatus};
use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::{fmt, io, thread};

use anyhow::{Context, Result, anyhow};
use ttd_ring::Hub;

use collector::{Collector, Outcome};
pub use options::Options;
use output::{Keep, Output};
use session::Session;

/// Returns only if the program could not be started; otherwise it ends as the program did.
pub fn run(options: &Options) -> Result<!> {
    let mut command = launch::command(options)?;
    let project = project::Project::find()?;
    // From here on no signal can end ttd before it has cleaned up.
    let signals = os::Signals::hold();
    match record(&mut command, &signals, &project, options) {
        Ok(status) => os::end_as(status),
        Err(error) if output::lacks_room(&error) => {
            say(format_args!("{error:#}; the program runs unrecorded"));
            let error = signals.become_program(&mut command);
            Err(cannot_run(&command, &error))
        }
        Err(error) => Err(error),
    }
}

fn cannot_run(command: &Command, error: &io::Error) -> anyhow::Error {
    let name = Path::new(command.get_program()).display();
    anyhow!("cannot run {name}: {error}; name an interpreter with --python")
}

/// Fails only before the program has started.
fn record(
    command: &mut Command,
    signals: &os::Signals,
    project: &project::Project,
    options: &Options,
) -> Result<ExitStatus> {
    let output = Output::prepare(options, Keep::Always)?;
    let session = Session::create(&options.settings(project)?)?;
    let hub = Hub::create(session.path()).context("cannot make the shared buffer")?;
    let _presence = hub.attend().context("cannot open the shared buffer")?;
    let collector = Collector::new(&hub, options.secret_names(project), output, options.max_size)?;

    session.enter();
    let mut program =
        signals.spawn(command, session.path()).map_err(|error| cannot_run(command, &error))?;
    let ended = OnceLock::new();
    let (status, outcome) = thread::scope(|scope| {
        let collecting = thread::Builder::new().spawn_scoped(scope, || {
            hub.expect_process();
            collector.run(&ended, &AtomicBool::new(false))
        });
        if let Err(error) = &collecting {
            hub.close();
            say(format_args!("cannot record: {error}; the program runs on"));
        }
        let status = program.attend();
        ended.get_or_init(|| (program.pid(), status));
        hub.close();
        drop(program);
        (status, collecting.ok().and_then(|thread| thread.join().ok()))
    });
    if let Some(outcome) = outcome.filter(|_| !session.was_refused()) {
        report(&outcome, status, options);
    }
    Ok(status)
}

/// Unlike `eprintln!`, this survives a closed pipe.
fn say(message: fmt::Arguments<'_>) {
    let _ = io::stderr().write_all(format!("ttd: {message}\n").as_bytes());
}

fn report(outcome: &Outcome, status: ExitStatus, options: &Options) {
    // A program that failed before its first step has said why, as for a syntax error.
    let explain = !outcome.failed && (!options.quiet || status.success());
    let dropped = outcome.dropped;
    let bound = bytesize::ByteSize(options.max_size).display().si();
    if dropped.steps > 0 && dropped.steps >= outcome.steps {
        say(format_args!(
            "no step was kept, as the program's last stack and values do not fit in {bound}; \
             raise --max-size"
        ));
    } else if dropped.lacks_objects {
        say(format_args!(
            "the program's live objects do not fit in {bound}, so some values are missing from \
             the trace; raise --max-size, or lower --max-items or --max-text"
        ));
    }
    match &outcome.saved {
        Some(saved) if !options.quiet => {
            if let Some(aside) = &saved.earlier {
                say(format_args!("moved the earlier trace to {}", aside.display()));
            }
            if let Some(redaction) = &saved.redaction {
                say(format_args!("{redaction}; --no-redact keeps them"));
            }
            if dropped.steps > 0 {
                let processes = match dropped.processes {
                    0 => String::new(),
                    1 => ", and with them 1 process,".into(),
                    count => format!(", and with them {count} processes,"),
                };
                say(format_args!(
                    "dropped the oldest {} steps{processes} to stay within {bound}; --max-size \
                     sets that",
                    dropped.steps
                ));
            }
            let argument = options.output.as_deref().map(shell_argument).unwrap_or_default();
            say(format_args!(
                "recorded {} steps to {} ({}); open it with `ttd replay{argument}`",
                outcome.steps.saturating_sub(dropped.steps),
                saved.path.display(),
                bytesize::ByteSize(saved.size).display().si(),
            ));
        }
        None if explain && outcome.processes == 0 => say(format_args!(
            "no trace was written, as the recorder never started: the program must be Python, \
             run without -E, -I or -S (check its #! line, or name an interpreter with --python)"
        )),
        None if explain && status.success() => say(format_args!(
            "no trace was written, as none of the code that ran was selected; add the standard \
             library's or an installed package's with --include"
        )),
        None if explain => {
            say(format_args!(
                "no trace was written, as the program failed before any selected code ran"
            ));
        }
        _ => {}
    }
}

/// The path as a further argument of a shell command.
fn shell_argument(path: &Path) -> String {
    let path = path.to_string_lossy();
    let prefix = if path.starts_with('-') { "./" } else { "" };
    format!(" {prefix}{}", shlex::try_quote(&path).unwrap_or_default())
}
