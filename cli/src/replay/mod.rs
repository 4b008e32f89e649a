//! `ttd replay`: runs a session's commands from arguments, a pipe, a prompt or the screen.

mod answers;
pub mod choices;
mod origins;
mod prompt;
pub mod text;

use std::io::{self, BufRead, IsTerminal, Write};
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::Result;
use ttd_replayer::render::inert;
use ttd_replayer::{Command, Reply, Session, Timeline, json};

use crate::open::TimelineArguments;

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
    let mut console = Console {
        session: Session::open(timeline)?,
        paths: text::Paths::new(&timeline.process().process.directory),
        json: options.json,
        failed: false,
    };
    if let Some(step) = options.at {
        console.session.execute(&Command::parse(&format!("goto {step}"))?)?;
    }
    if let Some(notice) = text::dropped_steps(timeline).filter(|_| !options.json) {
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
        prompt::run(console)?;
    } else {
        let lines = io::stdin().lock().split(b'\n');
        let lines = lines.map(|line| Ok(String::from_utf8_lossy(&line?).into_owned()));
        console.run_all(lines.filter(|line| !line.as_ref().is_ok_and(|l| l.trim().is_empty())))?;
    }
    Ok(ExitCode::SUCCESS)
}

/// A session whose replies are printed.
struct Console {
    session: Session,
    paths: text::Paths,
    json: bool,
    /// Some command has failed.
    failed: bool,
}

#[derive(serde::Serialize)]
#[serde(tag = "reply", rename = "error")]
struct Failure {
    message: String,
}

impl Console {
    fn run_all(&mut self, lines: impl Iterator<Item = io::Result<String>>) -> io::Result<()> {
        for line in lines {
            let line = line?;
            if self.json && line.starts_with('{') {
                self.answer(&line)?;
            } else if !self.run(Command::parse(&line))? {
                break;
            }
        }
        Ok(())
    }

    fn answer(&mut self, request: &str) -> io::Result<()> {
        match self.session.request(request) {
            Ok(answer) => print_json(&answer),
            Err(error) => self.run(Err(error)).map(drop),
        }
    }

    /// Returns whether the session goes on.
    fn run(&mut self, command: ttd_replayer::Result<Command>) -> io::Result<bool> {
        match command.and_then(|command| self.session.execute(&command)) {
            Ok(reply) => self.print(&reply).map(|()| !matches!(reply, Reply::Quit)),
            Err(error) => {
                self.failed = true;
                let message = error.to_string();
                if self.json {
                    print_json(&Failure { message })?;
                } else {
                    writeln!(io::stderr(), "error: {}", inert(&message))?;
                }
                Ok(true)
            }
        }
    }

    fn print(&self, reply: &Reply) -> io::Result<()> {
        if self.json {
            return print_json(reply);
        }
        let lines = self.paths.reply(reply).into_iter().map(|line| inert(&line) + "\n");
        io::stdout().write_all(lines.collect::<String>().as_bytes())
    }
}

fn print_json(value: &impl serde::Serialize) -> io::Result<()> {
    // In one write, since stdout would make one for each kilobyte.
    let mut line = Vec::new();
    json::write(&mut line, value)?;
    line.push(b'\n');
    io::stdout().write_all(&line)
}
