//! The rows of each pane, made only for those in view.

use std::ops::Range;

use ratatui::text::{Line, Span};
use ttd_format::Stream;
use ttd_replayer::analysis::queries::Query;
use ttd_replayer::panes::{calls, variables};
use ttd_replayer::session::StackEntry;
use ttd_replayer::{Command, Scene};
use unicode_width::UnicodeWidthChar;

use super::app::{App, Pane};
use super::source;
use super::theme::{self, span};
use super::worker::{Job, SceneView};
use crate::present::choices::{Choice, goto};
use crate::present::killed_by;

/// A shorter container shows its length by its items.
const LONG: u64 = 6;

#[derive(Default)]
pub struct Item {
    /// What stays in place when the pane scrolls sideways.
    pub margin: Line<'static>,
    pub line: Line<'static>,
    pub go: Option<Job>,
    pub fold: Option<Job>,
}

impl Item {
    fn new(spans: Vec<Span<'static>>, command: Option<Command>) -> Self {
        Self { line: spans.into(), go: command.map(Job::Run), ..Self::default() }
    }
}

pub fn count(app: &App, pane: Pane) -> usize {
    let scene = &app.view.scene;
    match pane {
        Pane::Source => scene.source.len(),
        Pane::Variables => scene.variables.len(),
        Pane::Stack => scene.stack.len(),
        Pane::Output => scene.output.lines.len() + usize::from(scene.output.cut),
        Pane::Calls => app.calls.len(),
        Pane::Threads => app.threads.len(),
        Pane::Answer => app.answer.len(),
    }
}

/// What a pane says when it has no rows.
pub fn placeholder(pane: Pane) -> &'static str {
    match pane {
        Pane::Source => "The trace has no source for this code.",
        Pane::Variables => "No variables yet.",
        Pane::Output => "Nothing was printed before this step.",
        _ => "Reading...",
    }
}

pub fn items(app: &App, pane: Pane, rows: Range<usize>) -> Vec<Item> {
    let scene = &app.view.scene;
    let item = |row: usize| match pane {
        Pane::Source => source::item(scene, row),
        Pane::Variables => variable(&scene.variables[row]),
        Pane::Stack => frame(&app.view, row),
        Pane::Output => output(scene, row),
        Pane::Calls => call(&app.calls[row], app.calls_are_stale),
        Pane::Threads => choice(&app.threads[row]),
        Pane::Answer => choice(&app.answer[row]),
    };
    (rows.start..rows.end.min(count(app, pane))).map(item).collect()
}

fn branch(depth: usize, open: Option<bool>) -> Span<'static> {
    let handle = open.map_or("  ", |open| if open { "▾ " } else { "▸ " });
    span("  ".repeat(depth) + handle, theme::FAINT)
}

fn variable(row: &variables::VariableRow) -> Item {
    let (name, value) =
        if row.changed { (theme::CHANGED, theme::CHANGED) } else { (theme::NAME, theme::PLAIN) };
    let length = row.length.filter(|&length| length >= LONG).map(|length| format!(" ({length})"));
    let is_pair = !row.name.is_empty() && !row.text.is_empty();
    let spans = vec![
        branch(row.depth, row.open),
        span(&row.name, name),
        span(length.unwrap_or_default(), theme::FAINT),
        span(if is_pair { " = " } else { "" }, theme::FAINT),
        span(&row.text, value),
    ];
    Item {
        margin: span(if row.changed { "*" } else { " " }, theme::CHANGED).into(),
        fold: row.open.map(|_| Job::ToggleVariable(row.key.clone())),
        ..Item::new(spans, None)
    }
}

pub fn selected_frame(scene: &Scene) -> usize {
    let is_selected = |entry: &_| matches!(entry, StackEntry::Recorded { selected: true, .. });
    scene.stack.iter().position(is_selected).unwrap_or(0)
}

fn frame(SceneView { scene, paths, .. }: &SceneView, row: usize) -> Item {
    let faint = |text: String| Item::new(vec![span(text, theme::FAINT)], None);
    match &scene.stack[row] {
        StackEntry::Recorded { place, selected, task } => {
            let from = selected_frame(scene);
            let between = scene.stack[row.min(from)..row.max(from)].iter();
            let count =
                between.filter(|entry| matches!(entry, StackEntry::Recorded { .. })).count();
            let command = if row < from { Command::Up } else { Command::Down };
            let spans = vec![
                span(if *selected { "▶ " } else { "  " }, theme::ACCENT),
                span(&place.function, if *selected { theme::STRONG } else { theme::PLAIN }),
                span(format!("  {}", paths.line(&place.file, place.line)), theme::FAINT),
                span(task.as_ref().map_or_default(|name| format!(" (task {name})")), theme::NAME),
            ];
            Item::new(spans, (count > 0).then(|| command(count as u32)))
        }
        StackEntry::Unrecorded { function, file, line } => {
            faint(format!("  {function} (not recorded)  {}", paths.line(file, *line)))
        }
        StackEntry::Native { function } => faint(format!("  {function} (C, not recorded)")),
        StackEntry::Signal { signal, maybe_later } => Item::new(
            vec![span(format!("  {}", killed_by(*signal, *maybe_later)), theme::ERROR)],
            None,
        ),
    }
}

fn output(scene: &Scene, row: usize) -> Item {
    let Some(line) = row.checked_sub(scene.output.cut.into()).map(|row| &scene.output.lines[row])
    else {
        let go = Job::Ask { command: Command::Ask(Query::Output), title: "output".into() };
        return Item {
            go: Some(go),
            ..Item::new(vec![span("... earlier output", theme::FAINT)], None)
        };
    };
    let style = if line.stream == Stream::Stderr { theme::STDERR } else { theme::PLAIN };
    Item::new(vec![span(&line.text, style)], Some(goto(line.step)))
}

fn call(row: &calls::CallRow, is_stale: bool) -> Item {
    let is_current = row.current && !is_stale;
    let style = match row.step {
        _ if is_current => theme::STRONG,
        Some(_) if !is_stale => theme::PLAIN,
        _ => theme::FAINT,
    };
    let spans = vec![branch(row.depth, row.open), span(&row.text, style)];
    Item {
        margin: span(if is_current { "▶" } else { " " }, theme::ACCENT).into(),
        fold: Some(Job::ChangeCalls(row.change)),
        ..Item::new(spans, row.step.map(goto))
    }
}

fn choice(row: &Choice) -> Item {
    let style = if row.is_aside { theme::FAINT } else { theme::PLAIN };
    Item::new(vec![span(&row.text, style)], row.command.clone())
}

/// Breaks long rows, after a space where there is one.
pub fn wrapped(rows: &[Choice], width: u16) -> Vec<Choice> {
    let mut wrapped = Vec::new();
    for row in rows {
        let text = span(&row.text, theme::PLAIN).content;
        let (mut rest, mut indent) = (&*text, "");
        while indent.is_empty() || !rest.is_empty() {
            let mut used = indent.len();
            let overflow = rest.find(|next: char| {
                used += next.width().unwrap_or(0);
                used > width.into()
            });
            let end = overflow.map_or(rest.len(), |end| {
                rest[..end]
                    .rfind(' ')
                    .filter(|&space| space > end / 2)
                    .map_or(end, |space| space + 1)
            });
            wrapped.push(Choice {
                text: format!("{indent}{}", &rest[..end]),
                command: row.command.clone(),
                goes_on: row.goes_on || !indent.is_empty(),
                is_aside: row.is_aside,
            });
            (rest, indent) = (&rest[end..], "        ");
        }
    }
    wrapped
}
