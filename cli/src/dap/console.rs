//! `evaluate` and `completions`. The debug console takes an expression or one of ttd's commands.

use anyhow::{Result, bail};
use ttd_replayer::commands::CommandSpec;
use ttd_replayer::panes::inspect::Inspected;
use ttd_replayer::render::BRIEF;
use ttd_replayer::text::inert;
use ttd_replayer::{Command, Expression, Reply};

use super::adapter::{Answer, FollowUp};
use super::debugger::Debugger;
use super::protocol::{CompletionItem, Completions, Evaluate, Evaluated, Variable};
use crate::present::command_list;

/// The characters of a value in the console, and on the clipboard.
pub const PRINTED: usize = 4_000;
const COPIED: usize = 1_000_000;
/// Makes a line a command, whatever variables there are.
const COMMAND_PREFIX: char = ':';

impl Debugger {
    pub fn evaluate(&mut self, arguments: &Evaluate) -> Result<Answer> {
        let (frame, mut text) =
            (self.select_frame(arguments.frame_id)?, arguments.expression.trim());
        let context = arguments.context.as_deref();
        let command = if context == Some("repl") { self.command(text)? } else { None };
        match &command {
            Some(Command::Print { expression, pretty: false }) => text = expression,
            Some(command) => return self.run(command),
            None => {}
        }
        let budget = match context {
            Some("clipboard") => COPIED,
            Some("watch") => BRIEF,
            _ => PRINTED,
        };
        let node = Inspected::evaluate(text, &self.session.frame()?)?;
        let Variable {
            value, r#type, variables_reference, indexed_variables, named_variables, ..
        } = self.variable(frame, node, budget)?;
        Ok(Answer::new(Evaluated {
            result: value,
            r#type,
            variables_reference,
            indexed_variables,
            named_variables,
        }))
    }

    /// `None` for an expression. A variable hides a command of its name, in a line that can be read
    /// either way.
    fn command(&self, line: &str) -> Result<Option<Command>> {
        if let Some(line) = line.strip_prefix(COMMAND_PREFIX) {
            return Ok(Some(Command::parse(line)?));
        }
        let mut words = line.split_whitespace();
        let (first, frame) = (words.next().unwrap_or_default(), self.session.frame()?);
        let is_variable = frame.declares(first) || frame.lookup(first).is_ok_and(|it| it.is_some());
        let is_command = match (CommandSpec::named(first).is_ok(), Expression::parse(line).is_ok())
        {
            (true, is_expression) => !(is_expression && is_variable),
            (false, true) => false,
            // Two words in a row are most likely a misspelt command.
            (false, false) => {
                !is_variable
                    && first.chars().all(char::is_alphabetic)
                    && words.next().is_some_and(|next| next.starts_with(char::is_alphanumeric))
            }
        };
        Ok(is_command.then(|| Command::parse(line)).transpose()?)
    }

    fn run(&mut self, command: &Command) -> Result<Answer> {
        if matches!(
            command,
            Command::Up(_) | Command::Down(_) | Command::Thread(_) | Command::Task(_)
        ) {
            bail!("choose the frame in the editor's call stack; commands apply to that one");
        }
        let process = self.session.state().timeline().process().id;
        let reply = self.session.execute_unless_cancelled(command)?;
        if process != self.session.state().timeline().process().id {
            self.breakpoints.forget_watchables();
        }
        self.report_cleared_breakpoints();
        self.show_log();
        let lines = match (&reply, command) {
            (Reply::Help { commands }, Command::Help(None)) => help(commands),
            _ => self.paths().reply(&reply),
        };
        let result = Vec::from_iter(lines.iter().map(|line| inert(line))).join("\n");
        let answer = Answer::new(Evaluated { result, ..Evaluated::default() });
        Ok(match (reply, command) {
            (Reply::Stop(_), Command::Move { .. }) => answer.then(FollowUp::Stopped("step")),
            (Reply::Stop(_), _) => answer.then(FollowUp::Stopped("goto")),
            (Reply::Quit, _) => answer.then(FollowUp::Event("terminated")),
            _ => answer,
        })
    }

    pub fn completions(&mut self, arguments: &Completions) -> Result<Answer> {
        self.select_frame(arguments.frame_id)?;
        let row = arguments.line.map_or(1, |line| self.client.own_line(line));
        let line = arguments.text.lines().nth(row.saturating_sub(1) as usize).unwrap_or_default();
        let units = arguments.column.saturating_sub(self.client.column("")) as usize;
        let typed = String::from_utf16_lossy(&Vec::from_iter(line.encode_utf16().take(units)));
        let as_command = self.session.complete(typed.trim_start_matches(COMMAND_PREFIX));
        let word = &typed.trim_start_matches(COMMAND_PREFIX)[as_command.start..];
        let before = &typed[..typed.len() - word.len()];
        let is_first = before.trim_start_matches(COMMAND_PREFIX).trim().is_empty();
        let mut names = Vec::new();
        if !typed.starts_with(COMMAND_PREFIX) && (is_first || as_command.candidates.is_empty()) {
            names = self.session.complete_name(word).candidates;
        }
        let start = self.client.column(before);
        let length = self.client.column(&typed) - start;
        let item = |r#type| move |label| CompletionItem { label, r#type, start, length };
        let commands =
            as_command.candidates.into_iter().map(item(if is_first { "keyword" } else { "value" }));
        Ok(Answer::of(
            "targets",
            Vec::from_iter(names.into_iter().map(item("variable")).chain(commands)),
        ))
    }
}

fn help(commands: &[&CommandSpec]) -> Vec<String> {
    let mut lines = command_list(commands);
    lines.extend([
        "`help COMMAND` shows its arguments. Any other line is an expression.".into(),
        format!("If a variable has a command's name, put `{COMMAND_PREFIX}` before the command."),
    ]);
    lines
}
