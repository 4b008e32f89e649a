//! A session driven by lines of text: from arguments, a pipe or a terminal.

mod editor;

use std::io::{self, Write};

use ttd_replayer::text::{inert, json};
use ttd_replayer::{Command, Reply, Session};

use crate::present::{Paths, advised};
pub use editor::interact;

/// A session whose replies are printed.
pub struct Console {
    pub session: Session,
    paths: Paths,
    json: bool,
    /// Some command has failed.
    pub failed: bool,
}

#[derive(serde::Serialize)]
#[serde(tag = "reply", rename = "error")]
struct Failure {
    message: String,
}

impl Console {
    pub fn new(session: Session, json: bool) -> Self {
        let paths = Paths::of(&session);
        Self { session, paths, json, failed: false }
    }

    pub fn run_all(&mut self, lines: impl Iterator<Item = io::Result<String>>) -> io::Result<()> {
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
                let message = advised(&error);
                if self.json {
                    print_json(&Failure { message })?;
                } else {
                    writeln!(io::stderr(), "error: {}", inert(&message))?;
                }
                Ok(true)
            }
        }
    }

    pub fn print(&self, reply: &Reply) -> io::Result<()> {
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
