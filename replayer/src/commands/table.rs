//! The one table of commands: their names, help and syntax.

use std::str::FromStr;

use serde::Serialize;
use ttd_format::Step;

use super::Command;
use crate::analysis::queries::{More, Query};
use crate::error::{Result, refuse};
use crate::motion::Motion;
use crate::motion::breakpoints::{Clearing, Location};
use crate::search::Direction::{self, Backward, Forward};
use crate::session::{ListRange, Target, WhichTask};
use crate::text::closest;

/// A row of [`COMMANDS`].
#[derive(Debug, Serialize)]
pub struct CommandSpec {
    pub group: &'static str,
    /// Its name, then its aliases.
    pub names: &'static [&'static str],
    pub arguments: &'static str,
    pub help: &'static str,
    /// `None` if the arguments do not fit.
    #[serde(skip)]
    parse: fn(&str) -> Option<Command>,
}

macro_rules! commands {
    ($($group:literal { $([$($name:literal),+] $arguments:literal $help:literal => $parse:expr;)+ })+) => {
        &[$($(CommandSpec {
            group: $group,
            names: &[$($name),+],
            arguments: $arguments,
            help: $help,
            parse: $parse,
        },)+)+]
    };
}

pub static COMMANDS: &[CommandSpec] = commands! {
    "Forward" {
        ["step", "s"] "[COUNT]" "Go to this thread's next step, into calls."
            => |text| moving(Motion::Step, Forward, text);
        ["next", "n"] "[COUNT]" "Go to this frame's next step, over calls, yields and awaits."
            => |text| moving(Motion::Next, Forward, text);
        ["return", "r"] "[COUNT]" "Go to this frame's return."
            => |text| moving(Motion::Out, Forward, text);
        ["until", "unt"] "[LINE]" "Go on to a later line of this frame, or at least to LINE."
            => |text| moving(Motion::Until(optional(text)?), Forward, "");
        ["continue", "c", "cont"] "[COUNT]" "Go to the next breakpoint, mark or crash."
            => |text| moving(Motion::Continue, Forward, text);
    }
    "Backward" {
        ["rstep", "rs", "back"] "[COUNT]" "Go to this thread's previous step, into calls."
            => |text| moving(Motion::Step, Backward, text);
        ["rnext", "rn"] "[COUNT]" "Go to this frame's previous step, over calls."
            => |text| moving(Motion::Next, Backward, text);
        ["rreturn", "rr"] "[COUNT]" "Go back to this frame's call."
            => |text| moving(Motion::Out, Backward, text);
        ["rcontinue", "rc"] "[COUNT]" "Go to the previous breakpoint, mark or crash."
            => |text| moving(Motion::Continue, Backward, text);
    }
    "Jump" {
        ["goto"] "STEP|start|end|crash|MARK|#LINK" "Go straight to a step, or to a link of `why`."
            => |text| target(text).map(Command::Goto);
        ["undo"] "" "Go back to where you were before the last move."
            => |text| bare(text, Command::Undo);
        ["mark"] "NAME" "Name this step, for `goto`. NAME is not a number, start, end or crash."
            => |text| matches!(target(text)?, Target::Mark(_)).then(|| Command::Mark(text.into()));
        ["marks"] "" "List your marks and the program's."
            => |text| bare(text, Command::Marks);
    }
    "Stops" {
        ["break", "b"] "[[FILE:]LINE|FUNCTION[, CONDITION]]" "Set a breakpoint, or list all stops."
            => |text| breaking(text, false);
        ["tbreak"] "[[FILE:]LINE|FUNCTION[, CONDITION]]" "Set a breakpoint that is cleared when it is hit."
            => |text| breaking(text, true);
        ["hits"] "NUMBER [N|>=N|>N|<=N|<N|%N]" "Keep a breakpoint to some of its hits in the run."
            => |text| counting(text);
        ["catch"] "[TYPE]" "Stop where an exception is raised, or one of this class."
            => |text| (!text.contains([',', ' '])).then(|| Command::Catch(optional(text).flatten()));
        ["watch"] "EXPR" "Stop where a value changes, through any alias."
            => |text| (!text.is_empty()).then(|| Command::Watch(text.into()));
        ["clear", "cl"] "[NUMBER...|FILE:LINE|FUNCTION]" "Clear some breakpoints, or all."
            => |text| clearing(text).map(Command::Clear);
    }
    "Look" {
        ["where", "w", "bt"] "" "Show the stack, innermost frame last."
            => |text| bare(text, Command::Where);
        ["up", "u"] "[COUNT]" "Select the caller's frame."
            => |text| count(text).map(Command::Up);
        ["down", "d"] "[COUNT]" "Select the callee's frame."
            => |text| count(text).map(Command::Down);
        ["list", "l"] "[.|LINE[, LAST]]" "Show source around a line, or go on with the listing."
            => |text| lines(text).map(Command::List);
        ["ll", "longlist"] "" "Show the source of this frame's function."
            => |text| bare(text, Command::List(ListRange::Function));
        ["args", "a"] "" "Show this frame's arguments."
            => |text| bare(text, Command::Args);
        ["locals"] "" "Show this frame's variables."
            => |text| bare(text, Command::Locals);
        ["p"] "EXPR" "Show the value of a Python expression."
            => |text| printing(text, false);
        ["pp"] "EXPR" "Show a value in full, over several lines."
            => |text| printing(text, true);
        ["why"] "EXPR" "Show where a value came from, as a chain of links for `goto`."
            => |text| (!text.is_empty()).then(|| Command::Why(text.into()));
        ["display"] "[EXPR]" "Show an expression at every stop, or list those that are shown."
            => |text| optional(text).map(Command::Display);
        ["undisplay"] "[EXPR]" "Stop showing an expression, or all."
            => |text| optional(text).map(Command::Undisplay);
        ["dis"] "" "Show this frame's bytecode, with its current instruction marked."
            => |text| bare(text, Command::Dis);
    }
    "Ask of the whole run" {
        ["history"] "EXPR" "List every value that it had, with the line that set it."
            => |text| (!text.is_empty()).then(|| Command::Ask(Query::History(text.into())));
        ["log"] "[FILE:]LINE FSTRING" "Show an f-string's value each time that a line ran."
            => |text| logging(text).map(Command::Ask);
        ["find"] "TEXT" "Search values and output for a text or a number."
            => |text| (!text.is_empty()).then(|| Command::Ask(Query::Find(text.into())));
        ["output"] "" "List the printed lines, with the steps that printed them."
            => |text| bare(text, Command::Ask(Query::Output));
        ["calls"] "[FUNCTION]" "List calls, with their arguments and results."
            => |text| Some(Command::Ask(Query::Calls(optional(text)?)));
        ["exceptions"] "" "List every exception, with where it was raised and caught."
            => |text| bare(text, Command::Ask(Query::Exceptions));
        ["more"] "[all|here|STEP]" "Go on with the last of these lists, or start it at a step."
            => |text| more(text).map(Command::More);
    }
    "Switch" {
        ["threads"] "" "List the threads that are in recorded code."
            => |text| bare(text, Command::Threads);
        ["thread"] "NUMBER" "Look at a thread's stack at this step, and move on from there."
            => |text| text.parse().ok().map(Command::Thread);
        ["tasks"] "" "List the asyncio tasks that are in recorded code."
            => |text| bare(text, Command::Tasks);
        ["task"] "NUMBER|NAME" "Look at a task's stack at this step, and move on from there."
            => |text| (!text.is_empty()).then(|| Command::Task(WhichTask::NumberOrName(text.into())));
        ["processes"] "" "List the recorded processes."
            => |text| bare(text, Command::Processes);
        ["process"] "NUMBER" "Open another process."
            => |text| text.parse().ok().map(Command::Process);
    }
    "Other" {
        ["help", "h", "?"] "[COMMAND]" "List the commands, or explain one."
            => |text| Some(Command::Help(optional(text)?));
        ["quit", "q", "exit"] "" "Leave."
            => |text| bare(text, Command::Quit);
    }
};

impl CommandSpec {
    /// The command with this name or alias.
    pub fn named(name: &str) -> Result<&'static Self> {
        if let Some(spec) = COMMANDS.iter().find(|spec| spec.names.contains(&name)) {
            return Ok(spec);
        }
        let names = COMMANDS.iter().map(|spec| spec.names[0]);
        match closest(name, names) {
            Some(meant) => {
                refuse!(Invalid, "there is no command `{name}`; did you mean `{meant}`?")
            }
            None => refuse!(Invalid, "there is no command `{name}`; `help` lists them"),
        }
    }

    pub fn usage(&self) -> String {
        format!("{} {}", self.names[0], self.arguments).trim_end().into()
    }
}

impl Command {
    pub fn parse(line: &str) -> Result<Self> {
        let line = line.trim();
        let (name, arguments) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
        let spec = CommandSpec::named(name)?;
        match (spec.parse)(arguments.trim_start()) {
            Some(command) => Ok(command),
            None => refuse!(Invalid, "usage: {}", spec.usage()),
        }
    }
}

fn bare(text: &str, command: Command) -> Option<Command> {
    text.is_empty().then_some(command)
}

fn optional<T: FromStr>(text: &str) -> Option<Option<T>> {
    if text.is_empty() { Some(None) } else { text.parse().ok().map(Some) }
}

fn count(text: &str) -> Option<u32> {
    Some(optional(text)?.unwrap_or(1)).filter(|&count| count > 0)
}

fn moving(motion: Motion, direction: Direction, text: &str) -> Option<Command> {
    Some(Command::Move { motion, direction, count: count(text)? })
}

fn target(text: &str) -> Option<Target> {
    Some(match text {
        "" => return None,
        "start" => Target::Start,
        "end" => Target::End,
        "crash" => Target::Crash,
        _ if text.starts_with('#') => Target::Link(text[1..].parse().ok()?),
        _ => text.parse().map_or_else(|_| Target::Mark(text.into()), |n| Target::Step(Step(n))),
    })
}

fn location(text: &str) -> Option<Location> {
    let (file, last) = text.rsplit_once(':').map_or((None, text), |(file, end)| (Some(file), end));
    match last.trim().parse() {
        Ok(line) => Some(Location::Line { file: file.map(Into::into), line }),
        Err(_) => (!last.contains([',', ' '])).then(|| Location::Function(text.into())),
    }
}

fn breaking(text: &str, temporary: bool) -> Option<Command> {
    let (at, condition) = text.split_once(',').map_or((text, None), |(at, rest)| (at, Some(rest)));
    let condition = condition.map(|condition| condition.trim().into());
    bare(text, Command::Breakpoints)
        .or_else(|| Some(Command::Break { location: location(at.trim())?, temporary, condition }))
}

fn counting(text: &str) -> Option<Command> {
    let (number, count) = text.split_once(' ').unwrap_or((text, ""));
    Some(Command::Hits(number.parse().ok()?, optional(count)?))
}

fn logging(text: &str) -> Option<Query> {
    let splits = text.match_indices(' ').filter_map(|(space, _)| {
        let (at, expression) = text.split_at(space);
        let location = location(at.trim_end_matches(','))?;
        let is_path = !at.contains(['"', '\'', '[', '{']);
        is_path.then(|| Query::Log { location, expression: expression.trim().into() })
    });
    // A file's name may have spaces, so a line number is looked for before a function is assumed.
    splits.min_by_key(|query| matches!(query, Query::Log { location: Location::Function(_), .. }))
}

fn more(text: &str) -> Option<More> {
    Some(match text {
        "" => More::Next,
        "all" => More::All,
        "here" => More::Here,
        _ => More::From(Step(text.parse().ok()?)),
    })
}

fn clearing(text: &str) -> Option<Clearing> {
    match text.split_whitespace().map(str::parse).collect::<Result<Vec<_>, _>>() {
        Ok(numbers) if numbers.is_empty() => Some(Clearing::All),
        Ok(numbers) => Some(Clearing::Numbers(numbers)),
        Err(_) => location(text).map(Clearing::At),
    }
}

fn lines(text: &str) -> Option<ListRange> {
    Some(match (text, text.split_once(',')) {
        ("", _) => ListRange::More,
        (".", _) => ListRange::Current,
        (_, None) => ListRange::Around(text.parse().ok()?),
        (_, Some((first, last))) => {
            let (first, last): (u32, u32) = (first.trim().parse().ok()?, last.trim().parse().ok()?);
            // As in pdb, a second number below the first is a count.
            ListRange::Range(first, if last < first { first.saturating_add(last) } else { last })
        }
    })
}

fn printing(text: &str, pretty: bool) -> Option<Command> {
    (!text.is_empty()).then(|| Command::Print { expression: text.into(), pretty })
}
