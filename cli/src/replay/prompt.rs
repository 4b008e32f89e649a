//! The line prompt on a terminal.

use std::sync::Arc;

use anyhow::Result;
use rustyline::error::ReadlineError;
use rustyline::{Config, DefaultEditor};
use signal_hook::consts::SIGINT;
use ttd_replayer::Command;

use super::Console;

pub(super) fn run(console: &mut Console) -> Result<()> {
    let mut editor = DefaultEditor::with_config(Config::builder().auto_add_history(true).build())?;
    // After the editor, which installs a handler of its own.
    signal_hook::flag::register(SIGINT, Arc::clone(&console.session.progress().cancelled))?;
    let mut repeat = None;
    loop {
        let command = match editor.readline("(ttd) ") {
            Ok(line) if line.trim().is_empty() => match repeat.take() {
                Some(command) => Ok(command),
                None => continue,
            },
            Ok(line) => Command::parse(&line),
            Err(ReadlineError::Interrupted) => continue,
            Err(ReadlineError::Eof) => return Ok(()),
            Err(error) => return Err(error.into()),
        };
        repeat = command.as_ref().ok().and_then(Command::repeated);
        if !console.run(command)? {
            return Ok(());
        }
    }
}
