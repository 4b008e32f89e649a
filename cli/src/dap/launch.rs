//! `launch`: opens a trace, after recording it if need be.

use std::os::unix::fs::MetadataExt;
use std::path::{self, Path};
use std::process::Command;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use ttd_format::Stream;
use ttd_replayer::panes::printed::OutputReader;
use ttd_replayer::{Session, Timeline};

use super::debugger::Debugger;
use super::protocol::{Client, Launch};
use super::queue::{Interruption, Queue};
use super::recording;
use super::sources::Sources;
use super::transport::{output, say};
use crate::open::{TraceArgument, unredacted};
use crate::present::missing_steps;

/// `None` if the program was only to be run.
pub fn launch(arguments: &Launch, client: Client, queue: &Queue) -> Result<Option<Debugger>> {
    let Launch { trace, program, module, .. } = arguments;
    ensure!(
        [trace.is_some(), program.is_some(), module.is_some()].map(u8::from).iter().sum::<u8>()
            == 1,
        "give one of `trace`, `program` and `module`"
    );
    let cwd = path::absolute(Path::new(".").join(arguments.cwd.clone().unwrap_or_default()))?;
    let mut scratch = None;
    let path = match trace.as_ref().or(arguments.output.as_ref()) {
        Some(path) => cwd.join(path),
        None => {
            let folder = tempfile::tempdir().context("cannot make a temporary folder")?;
            scratch.insert(folder).path().join("trace.ttd")
        }
    };
    if trace.is_none() {
        record(arguments, &cwd, &path, queue)?;
        if arguments.no_debug == Some(true) {
            return Ok(None);
        }
    }
    if scratch.is_some() {
        say("That file goes when this session ends; set `output` to keep it.");
    }
    ensure!(path.is_file() || !path.exists(), "cannot open {}: it is not a file", path.display());
    let roots = [cwd].into_iter().chain(path.parent().map(Into::into)).collect();
    let mut session = TraceArgument { path }
        .read(|trace| Ok(Session::open(&Timeline::new(trace, arguments.process)?)?))?;
    session.follow(queue.progress.clone());
    let timeline = Arc::clone(session.state().timeline());
    missing_steps(&timeline).inspect(|notice| say(notice));
    if trace.is_some() {
        show_output(&session);
    }
    Ok(Some(Debugger::new(session, client, Sources::new(timeline, roots, client), scratch)))
}

fn record(arguments: &Launch, cwd: &Path, trace: &Path, queue: &Queue) -> Result<()> {
    ensure!(cwd.is_dir(), "the `cwd` {} is not a folder", cwd.display());
    let mut command = Command::new(std::env::current_exe()?);
    command.current_dir(cwd).arg("record").arg("--output").arg(trace);
    if let Some(python) = &arguments.python {
        command.arg("--python").arg(python);
    }
    command.args(arguments.record_args.iter().flatten());
    match &arguments.module {
        Some(module) => command.arg("-m").arg(module),
        None => command.arg("--").args(&arguments.program),
    };
    command.args(arguments.args.iter().flatten());
    for (name, value) in arguments.env.iter().flatten() {
        match value {
            Some(value) => command.env(name, value),
            None => command.env_remove(name),
        };
    }
    // A run that leaves no trace leaves an earlier one in place, which must not pass for it.
    let identity =
        || unredacted::file_for(trace).metadata().ok().map(|it| (it.ino(), it.modified().ok()));
    let earlier = identity();
    queue.start_progress("Recording");
    let last_words = recording::run(command, || queue.interruption().is_some())?;
    if queue.interruption() == Some(Interruption::Cancel) {
        bail!(ttd_replayer::Error::Interrupted);
    }
    ensure!(identity() != earlier, "nothing was recorded:\n{}", last_words.trim());
    Ok(())
}

/// What the program had printed by the opening step, as if it had just run.
fn show_output(session: &Session) {
    let state = session.state();
    let Ok(tail) = OutputReader::default().before(state.timeline(), state.step()) else { return };
    if tail.cut {
        say("The command `output` lists what was printed before this.");
    }
    for lines in tail.lines.chunk_by(|one, next| one.stream == next.stream) {
        let category = if lines[0].stream == Stream::Stdout { "stdout" } else { "stderr" };
        output(category, &String::from_iter(lines.iter().flat_map(|line| [&line.text, "\n"])));
    }
}
