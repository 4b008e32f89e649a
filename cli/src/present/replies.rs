//! Replies as lines of text.

use std::path::{Path, PathBuf};

use ttd_replayer::analysis::queries::Rows;
use ttd_replayer::commands::CommandSpec;
use ttd_replayer::motion::StopReason;
use ttd_replayer::motion::breakpoints::BreakpointInfo;
use ttd_replayer::panes::names::other_variables;
use ttd_replayer::session::{
    Displayed, PlacedMark, SourceLine, StackEntry, StackRow, Stop, Variables,
};
use ttd_replayer::state::SourcePlace;
use ttd_replayer::{Event, ProcessEnd, Reply, Session};

use super::runs::{killed_by, unseen_end};
use super::{gaps, origins};

/// How many identical frames in a row a stack shows, as in a traceback.
const REPEATS_SHOWN: usize = 3;

/// Shows paths relative to the directory that the program started in.
pub struct Paths {
    directory: PathBuf,
}

impl Paths {
    pub fn new(directory: &str) -> Self {
        Self { directory: directory.into() }
    }

    pub fn of(session: &Session) -> Self {
        Self::new(&session.state().timeline().process().process.directory)
    }

    pub fn reply(&self, reply: &Reply) -> Vec<String> {
        match reply {
            Reply::Stop(stop) => self.stop(stop),
            Reply::Frame(place) => {
                [format!("> {}", self.place(place))].into_iter().chain(current(place)).collect()
            }
            Reply::Stack { frames } => self.stack(frames),
            Reply::Listing(listing) => listing.lines.iter().flat_map(listed).collect(),
            Reply::Variables(Variables { variables, marks }) => {
                let lines =
                    variables.iter().map(|each| format!("{} = {}", each.name, each.value.text));
                or_none(lines.chain(other_variables(*marks)), "No variables.")
            }
            Reply::Displays { displays } if displays.is_empty() => {
                vec!["Nothing is displayed.".into()]
            }
            Reply::Displays { displays } => displays.iter().map(displayed).collect(),
            Reply::Value(value) => value.text.lines().map(Into::into).collect(),
            Reply::Disassembly(listing) => listing.lines.clone(),
            Reply::Why { links } => {
                let links = origins::chain(self, links).into_iter();
                links.flat_map(|(line, place)| [line].into_iter().chain(place)).collect()
            }
            Reply::Rows(Rows::History(history)) => self.history(history),
            Reply::Rows(Rows::Log(page)) => self.log(page),
            Reply::Rows(Rows::Found(page)) => self.found(page),
            Reply::Rows(Rows::Output(page)) => self.output(page),
            Reply::Rows(Rows::Calls(page)) => self.calls(page),
            Reply::Rows(Rows::Exceptions(page)) => self.exceptions(page),
            Reply::BreakpointSet(breakpoint) => vec![self.breakpoint(breakpoint)],
            Reply::Breakpoints { breakpoints } => {
                or_none(breakpoints.iter().map(|each| self.breakpoint(each)), "No breakpoints.")
            }
            Reply::Cleared { breakpoints } => or_none(
                breakpoints.iter().map(|each| format!("Cleared breakpoint {}.", each.number)),
                "No breakpoints.",
            ),
            Reply::Marks { marks } => {
                or_none(marks.iter().map(|mark| self.mark(mark)), "No marks.")
            }
            Reply::Threads { threads } => {
                threads.iter().map(|row| self.row("thread", row)).collect()
            }
            Reply::Tasks { tasks } => {
                or_none(tasks.iter().map(|row| self.row("task", row)), "No tasks.")
            }
            Reply::Processes { processes } => Vec::from_iter(processes.iter().map(|row| {
                let pointer = if row.current { '>' } else { ' ' };
                format!(
                    "{pointer} process {} (pid {}, {} steps): {}",
                    row.process,
                    row.pid,
                    row.steps,
                    row.argv.join(" ")
                )
            })),
            Reply::Help { commands } => help(commands),
            Reply::Quit => Vec::new(),
        }
    }

    pub fn place(&self, place: &SourcePlace) -> String {
        let mark = if place.source_changed { " <source changed>" } else { "" };
        format!("{} in {}{mark}", self.line(&place.file, place.line), place.function)
    }

    fn row(&self, kind: &str, row: &StackRow) -> String {
        let pointer = if row.current { '>' } else { ' ' };
        let name = row.name.as_ref().map_or_default(|name| format!(" ({name})"));
        format!(
            "{pointer} {kind} {}{name}: {} (step {})",
            row.number,
            self.place(&row.place),
            row.step
        )
    }

    pub fn line(&self, file: &str, line: Option<u32>) -> String {
        let file = Path::new(file).strip_prefix(&self.directory).unwrap_or(Path::new(file));
        match line {
            Some(line @ 1..) => format!("{}:{line}", file.display()),
            _ => file.display().to_string(),
        }
    }

    fn stop(&self, stop: &Stop) -> Vec<String> {
        let thread = if stop.thread > 1 { format!(", thread {}", stop.thread) } else { "".into() };
        let task = stop.task.as_ref().map_or_default(|name| format!(", task {name}"));
        let heading = format!("> {} (step {}{thread}{task})", self.place(&stop.place), stop.step);
        let event = event(stop).map(|event| format!("         {event}"));
        self.cause(stop)
            .chain([heading])
            .chain(current(&stop.place))
            .chain(event)
            .chain(stop.displays.iter().map(displayed))
            .collect()
    }

    /// What there is to say of a stop beside a screen that shows its place.
    pub fn notes(&self, stop: &Stop) -> Vec<String> {
        let event = event(stop).map(|event| format!("{} {}", stop.place.function, event.trim()));
        self.cause(stop).chain(event).chain(stop.displays.iter().map(displayed)).collect()
    }

    fn cause(&self, stop: &Stop) -> impl Iterator<Item = String> {
        let details = stop.detail.iter().flat_map(|it| self.detail(it));
        reason(stop).into_iter().chain(details).chain(gaps(&stop.gaps, "Stops"))
    }

    pub fn stack(&self, frames: &[StackEntry]) -> Vec<String> {
        let entries = Vec::from_iter(frames.iter().map(|entry| self.entry(entry)));
        let mut lines = Vec::new();
        for same in entries.chunk_by(PartialEq::eq) {
            lines.extend(same.iter().take(REPEATS_SHOWN).flatten().cloned());
            if same.len() > REPEATS_SHOWN {
                lines.push(format!("  [{} more like it]", same.len() - REPEATS_SHOWN));
            }
        }
        lines
    }

    fn entry(&self, entry: &StackEntry) -> Vec<String> {
        match entry {
            StackEntry::Recorded { place, selected, task } => {
                let pointer = if *selected { '>' } else { ' ' };
                let task = task.as_ref().map_or_default(|name| format!(" (task {name})"));
                let source =
                    place.source.iter().map(|text| format!("      {}", spaced(text.trim())));
                [format!("{pointer} {}{task}", self.place(place))]
                    .into_iter()
                    .chain(source)
                    .collect()
            }
            StackEntry::Unrecorded { function, file, line } => {
                vec![format!("  {} in {function} (not recorded)", self.line(file, *line))]
            }
            StackEntry::Native { function } => vec![format!("  {function} (C, not recorded)")],
            StackEntry::Signal { signal, maybe_later } => {
                vec![format!("  {}", killed_by(*signal, *maybe_later))]
            }
        }
    }

    fn breakpoint(&self, breakpoint: &BreakpointInfo) -> String {
        let lines =
            Vec::from_iter(breakpoint.lines.iter().map(|at| self.line(&at.file, Some(at.line))));
        let kind = if breakpoint.temporary { "Temporary breakpoint" } else { "Breakpoint" };
        let what = match (&breakpoint.catch, &breakpoint.watch, &breakpoint.condition) {
            (Some(class), ..) => format!("on raising {class}"),
            (_, Some(expression), _) => format!("on a change of {expression}"),
            (.., Some(condition)) => format!("at {}, if {condition}", lines.join(", ")),
            (.., None) => format!("at {}", lines.join(", ")),
        };
        let kind = if breakpoint.logs { "Logpoint" } else { kind };
        let hits = breakpoint.hits.as_ref().map(|hits| format!(", on hit {hits}"));
        format!("{kind} {} {what}{}", breakpoint.number, hits.unwrap_or_default())
    }

    fn mark(&self, PlacedMark { mark, place }: &PlacedMark) -> String {
        let name = mark.name.as_deref().unwrap_or("breakpoint()");
        format!("{name}: step {}, {}", mark.step, self.place(place))
    }
}

/// Why a move ended, unless it went as asked.
pub fn reason(stop: &Stop) -> Option<String> {
    match stop.reason {
        StopReason::Arrived => None,
        StopReason::Breakpoint { breakpoint } => Some(format!("Breakpoint {breakpoint}.")),
        StopReason::Mark => Some("The program left a mark here.".into()),
        StopReason::Uncaught => Some("An uncaught exception ended the program.".into()),
        StopReason::Died if matches!(stop.ending, Some(ProcessEnd::Killed { .. })) => {
            Some("The program died after this step, perhaps a few lines later.".into())
        }
        StopReason::Died => Some("The program died after this step.".into()),
        StopReason::Damaged => {
            Some("Part of the trace is damaged; `ttd info` may say more.".into())
        }
        StopReason::Start if stop.step.0 > 0 => {
            Some("Start of the recording; earlier steps were dropped.".into())
        }
        StopReason::Start => Some("Start of the recording.".into()),
        StopReason::End => {
            let sequel = stop.ending.and_then(unseen_end).map_or_default(|it| format!(" {it}"));
            Some(format!("End of the recording.{sequel}"))
        }
        StopReason::ThreadStart => Some("This thread has no earlier step.".into()),
        StopReason::ThreadEnd => Some("This thread has no later step.".into()),
    }
}

/// What the frame does at a step that starts no line.
pub fn event(stop: &Stop) -> Option<String> {
    let value = stop.value.as_ref().map_or("", |value| &value.text);
    match stop.event {
        Event::Line => None,
        Event::Call => Some("called".into()),
        Event::Resume => Some("resumed".into()),
        Event::Return => Some(format!("returns {value}")),
        Event::Yield => Some(format!("yields {value}")),
        Event::Unwind => Some("is left by an exception".into()),
        Event::Raise => Some(format!("raises {value}")),
    }
}

fn current(place: &SourcePlace) -> Vec<String> {
    let Some((line, text)) = place.line.zip(place.source.clone()) else { return Vec::new() };
    let underline = place.underline.clone();
    listed(&SourceLine { line, text, current: true, breakpoint: false, underline })
}

fn listed(line: &SourceLine) -> Vec<String> {
    let breakpoint = if line.breakpoint { 'B' } else { ' ' };
    let pointer = if line.current { "->" } else { "" };
    let margin = format!("{:>4} {breakpoint}{pointer:<2} ", line.line);
    let carets =
        line.underline.as_ref().and_then(|it| origins::carets(&line.text, it, margin.len()));
    [(margin + &spaced(&line.text)).trim_end().into()].into_iter().chain(carets).collect()
}

pub fn spaced(source: &str) -> String {
    source.replace('\t', "    ")
}

fn or_none(lines: impl Iterator<Item = String>, none: &str) -> Vec<String> {
    let lines: Vec<_> = lines.collect();
    if lines.is_empty() { vec![none.into()] } else { lines }
}

fn help(commands: &[&CommandSpec]) -> Vec<String> {
    if let [only] = commands {
        let aliases =
            (only.names.len() > 1).then(|| format!("  Also: {}", only.names[1..].join(", ")));
        return [only.usage(), format!("  {}", only.help)].into_iter().chain(aliases).collect();
    }
    let mut lines = command_list(commands);
    lines.push("`help COMMAND` shows its arguments. Enter repeats a move.".into());
    lines
}

/// A line for each command, under its group's name.
pub fn command_list(commands: &[&CommandSpec]) -> Vec<String> {
    let mut lines = Vec::new();
    for group in commands.chunk_by(|one, next| one.group == next.group) {
        lines.push(group[0].group.into());
        lines.extend(
            group.iter().map(|spec| format!("  {:<19}{}", spec.names.join(" "), spec.help)),
        );
    }
    lines
}

pub fn displayed(row: &Displayed) -> String {
    ttd_replayer::text::inert(&match &row.value {
        Some(value) => format!("{} = {}", row.expression, value.text),
        None => format!("{}: {}", row.expression, row.error.as_deref().unwrap_or_default()),
    })
}
