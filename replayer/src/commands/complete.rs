//! Completes commands and names.

use std::path::Path;

use super::table::{COMMANDS, CommandSpec};
use crate::error::Result;
use crate::search::landmarks;
use crate::session::Session;
use crate::state::View;
use crate::text::is_terminal_control;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Completion {
    /// The byte at which the word starts that a candidate replaces.
    pub start: usize,
    /// Sorted, and safe to print.
    pub candidates: Vec<String>,
}

impl Completion {
    /// `offer` takes the text before the last word, and that word.
    fn of(line: &str, offer: impl FnOnce(&str, &str) -> Result<Vec<String>>) -> Self {
        let start = line.trim_end_matches(|c: char| c.is_alphanumeric() || "_.".contains(c)).len();
        let (before, word) = line.split_at(start);
        let mut candidates = offer(before, word).unwrap_or_default();
        // Private names are offered once their underscore is typed.
        let is_hidden =
            |rest: &str| rest.starts_with('_') && (word.is_empty() || word.ends_with('.'));
        candidates.retain(|name| {
            name.strip_prefix(word).is_some_and(|rest| !is_hidden(rest))
                && !name.contains(is_terminal_control)
        });
        candidates.sort();
        candidates.dedup();
        Self { start, candidates }
    }
}

impl Session {
    /// The ways to finish the last word of a command line.
    pub fn complete(&self, line: &str) -> Completion {
        Completion::of(line, |before, word| self.candidates(before, word))
    }

    /// The ways to finish the name that an expression ends with.
    pub fn complete_name(&self, expression: &str) -> Completion {
        Completion::of(expression, |_, word| self.names(word))
    }

    fn candidates(&self, before: &str, word: &str) -> Result<Vec<String>> {
        let commands = || COMMANDS.iter().map(|spec| spec.names[0].into()).collect();
        let Some(command) = before.split_whitespace().next() else { return Ok(commands()) };
        let is_first = before.trim() == command;
        let timeline = self.state().timeline();
        Ok(match CommandSpec::named(command)?.names[0] {
            "help" => commands(),
            "goto" => {
                let marks = landmarks::marks(timeline)?.into_iter().filter_map(|mark| mark.name);
                let places = ["start", "end", "crash"].map(String::from);
                marks.chain(self.own_marks().map(|(name, _)| name.into())).chain(places).collect()
            }
            name @ ("break" | "tbreak" | "clear" | "calls" | "log") if is_first => {
                let mut places = Vec::new();
                for code in timeline.trace().codes() {
                    let file = Path::new(&code.file).file_name().filter(|_| name != "calls");
                    places.extend(file.map(|file| format!("{}:", file.display())));
                    let own_name = code.qualname.rsplit('.').next().unwrap_or_default();
                    let names = [&code.qualname, own_name].into_iter();
                    places.extend(
                        names.filter(|it| !it.contains('<') && name != "log").map(Into::into),
                    );
                }
                places
            }
            _ => self.names(word)?,
        })
    }

    /// The variables in scope, or the attributes of what stands before the word's last dot.
    fn names(&self, word: &str) -> Result<Vec<String>> {
        let frame = self.frame()?;
        let Some((owner, _)) = word.rsplit_once('.') else {
            let variables = [frame.locals()?, frame.globals()?].map(|scope| scope.variables);
            return Ok(variables.into_iter().flatten().map(|variable| variable.name).collect());
        };
        let mut path = owner.split('.');
        let mut value = frame.lookup(path.next().unwrap_or_default())?.map(|found| found.value);
        while let Some(View::Object(object)) = value.map(|it| self.state().view(&it)).transpose()? {
            let Some(name) = path.next() else {
                let names = object.members().chain(object.attrs());
                return Ok(names.map(|(name, _)| format!("{owner}.{name}")).collect());
            };
            value = object.attr(name).cloned();
        }
        Ok(Vec::new())
    }
}
