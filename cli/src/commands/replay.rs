//! `ttd replay`: runs a session's commands from arguments, a pipe, a prompt or the screen.

use std::io::{self, BufRead, IsTerminal, Write};
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::Result;
use ttd_format::Step;
use ttd_replayer::session::Target;
use ttd_replayer::{Reply, Session, Timeline};

use crate::open::TimelineArguments;
use crate::present;
use crate::prompt::{self, Console};

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    timeline: TimelineArguments,
    /// Open at this step [default: the failure, else the first mark, else the first step]
    #[arg(long, value_name = "STEP")]
    at: Option<u64>,
    /// Use the line prompt in place of the full-screen debugger
    #[arg(long)]
    plain: bool,
    /// Run a command and exit, with status 1 if it failed; repeatable
    #[arg(short = 'c', long = "command", value_name = "COMMAND")]
    commands: Vec<String>,
    /// Print one line of JSON per command
    #[arg(long)]
    json: bool,
}

pub fn run(options: &Options) -> Result<ExitCode> {
    options.timeline.read(|timeline| debug(timeline, options))
}

fn debug(timeline: &Arc<Timeline>, options: &Options) -> Result<ExitCode> {
    let mut console = Console::new(Session::open(timeline)?, options.json);
    if let Some(step) = options.at {
        console.session.goto(&Target::Step(Step(step)))?;
    }
    // Opening a file that has no index has said that it lacks its end.
    let notice = match timeline.trace().is_indexed() {
        true => present::missing_steps(timeline),
        false => present::dropped_steps(timeline),
    };
    if let Some(notice) = notice.filter(|_| !options.json) {
        writeln!(io::stderr(), "{notice}")?;
    }
    if !options.commands.is_empty() {
        console.run_all(options.commands.iter().cloned().map(Ok))?;
        return Ok(if console.failed { ExitCode::FAILURE } else { ExitCode::SUCCESS });
    }
    let has_screen = io::stdin().is_terminal()
        && io::stdout().is_terminal()
        && std::env::var_os("TERM").is_none_or(|kind| kind != "dumb");
    if has_screen && !options.plain && !options.json {
        return crate::tui::run(console.session).map(|()| ExitCode::SUCCESS);
    }
    if !options.json {
        console.print(&Reply::Stop(console.session.stop()?))?;
    }
    if io::stdin().is_terminal() {
        prompt::interact(console)?;
    } else {
        let lines = io::stdin().lock().split(b'\n');
        let lines = lines.map(|line| Ok(String::from_utf8_lossy_owned(line?)));
        console.run_all(lines.filter(|line| !line.as_ref().is_ok_and(|l| l.trim().is_empty())))?;
    }
    Ok(ExitCode::SUCCESS)
}
