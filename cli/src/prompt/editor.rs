//! The line prompt on a terminal.

use std::cell::RefCell;
use std::sync::Arc;

use anyhow::Result;
use rustyline::completion::Completer;
use rustyline::error::ReadlineError;
use rustyline::{CompletionType, Config, Context, Editor};
use signal_hook::consts::SIGINT;
use ttd_replayer::Command;

use super::Console;

struct Completions<'a>(&'a RefCell<Console>);

impl Completer for Completions<'_> {
    type Candidate = String;

    fn complete(
        &self,
        line: &str,
        cursor: usize,
        _: &Context<'_>,
    ) -> rustyline::Result<(usize, Vec<String>)> {
        let mut completion = self.0.borrow().session.complete(&line[..cursor]);
        if let (0, [command]) = (completion.start, &mut completion.candidates[..]) {
            command.push(' ');
        }
        Ok((completion.start, completion.candidates))
    }
}

impl rustyline::Helper for Completions<'_> {}
impl rustyline::highlight::Highlighter for Completions<'_> {}
impl rustyline::validate::Validator for Completions<'_> {}
impl rustyline::hint::Hinter for Completions<'_> {
    type Hint = String;
}

pub fn interact(console: Console) -> Result<()> {
    let cancelled = Arc::clone(&console.session.progress().cancelled);
    let console = RefCell::new(console);
    let config = Config::builder().auto_add_history(true).completion_type(CompletionType::List);
    let mut editor = Editor::with_config(config.build())?;
    editor.set_helper(Some(Completions(&console)));
    // After the editor, which installs a handler of its own.
    signal_hook::flag::register(SIGINT, cancelled)?;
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
        if !console.borrow_mut().run(command)? {
            return Ok(());
        }
    }
}
