//! What the screen shows, and how keys, clicks and the worker's updates change it.

use std::time::Duration;

use ratatui::crossterm::event::{
    Event, KeyCode, KeyEvent, KeyModifiers, MouseButton, MouseEvent, MouseEventKind,
};
use ratatui::layout::{Position, Rect};
use ttd_format::Step;
use ttd_replayer::motion::breakpoints::{Clearing, Location};
use ttd_replayer::panes::calls;
use ttd_replayer::{Command, Scene};

use super::input::Input;
use super::keys::{self, Action};
use super::lists;
use super::worker::{Batch, Job, SceneView, Update};
use crate::present::choices::Choice;

/// The columns that `<` and `>` scroll, and the rows that the wheel does.
const PAN: isize = 16;
const WHEEL: isize = 3;

/// In the order of their number keys.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pane {
    Source,
    Variables,
    Stack,
    Output,
    Calls,
    Threads,
    Answer,
}

impl Pane {
    pub const ALL: [Self; 7] = [
        Self::Source,
        Self::Variables,
        Self::Stack,
        Self::Output,
        Self::Calls,
        Self::Threads,
        Self::Answer,
    ];
}

#[derive(Clone, Copy, Default)]
pub struct Cursor {
    pub row: usize,
    /// The first row and column in view.
    pub top: usize,
    pub left: usize,
    /// Where the rows were last drawn; empty if they were not.
    pub area: Rect,
}

pub enum Notice {
    Plain(String),
    Error(String),
}

pub struct App {
    pub view: SceneView,
    pub calls: Vec<calls::CallRow>,
    /// The call tree is of an earlier position.
    pub calls_are_stale: bool,
    pub threads: Vec<Choice>,
    pub question: String,
    /// The latest reply, and that wrapped to `answer_width`.
    reply: Vec<Choice>,
    pub answer: Vec<Choice>,
    answer_width: u16,
    pub notice: Option<Notice>,

    pub focus: Pane,
    /// Which of the panes that share a place is in front.
    pub tab: Pane,
    pub answer_is_open: bool,
    pub cursors: [Cursor; Pane::ALL.len()],
    /// Where the panes' titles and the timeline were last drawn.
    pub titles: Vec<(Rect, Pane)>,
    pub timeline: Rect,
    /// There is room for the stack outside the tabs.
    pub is_wide: bool,
    /// The source has not been drawn at this position.
    pub has_moved: bool,
    pub colour: bool,
    pub help: bool,
    pub typing: bool,
    pub input: Input,
    dragging: bool,

    queue: Vec<Job>,
    pub busy: bool,
    pub cancelling: bool,
    /// How far slow work has got, and how long it has taken.
    pub search: Option<(Step, Duration)>,
    pub suspend: bool,
    pub quit: bool,
}

impl App {
    pub fn new(view: SceneView, colour: bool) -> Self {
        let mut app = Self {
            view,
            calls: Vec::new(),
            calls_are_stale: true,
            threads: Vec::new(),
            question: String::new(),
            reply: Vec::new(),
            answer: Vec::new(),
            answer_width: 80,
            notice: None,
            focus: Pane::Variables,
            tab: Pane::Stack,
            answer_is_open: false,
            cursors: Default::default(),
            titles: Vec::new(),
            timeline: Rect::ZERO,
            is_wide: false,
            has_moved: true,
            colour,
            help: false,
            typing: false,
            input: Input::default(),
            dragging: false,
            queue: Vec::new(),
            busy: false,
            cancelling: false,
            search: None,
            suspend: false,
            quit: false,
        };
        app.follow_position();
        app
    }

    pub fn cursor(&mut self, pane: Pane) -> &mut Cursor {
        &mut self.cursors[pane as usize]
    }

    /// Keys that come while the worker is busy wait, and then go together.
    pub fn next_batch(&mut self) -> Option<Batch> {
        if self.busy || self.queue.is_empty() {
            return None;
        }
        self.busy = true;
        Some(Batch { jobs: std::mem::take(&mut self.queue), tab: self.tab })
    }

    pub fn apply(&mut self, update: Update) {
        match update {
            Update::Answer { title, rows } => self.answer(title, rows),
            Update::Cancelled => self.notice = Some(Notice::Plain("Cancelled.".into())),
            Update::Failed(message) => self.notice = Some(Notice::Error(message)),
            Update::Completed { line, completion } if self.typing && line == self.input.before => {
                self.input.complete(&completion);
                let several = completion.candidates.len() > 1;
                self.notice = several.then(|| Notice::Plain(completion.candidates.join("  ")));
            }
            Update::Completed { .. } => {}
            Update::Done(view) => {
                (self.busy, self.cancelling) = (false, false);
                view.into_iter().for_each(|view| self.show(*view));
            }
            Update::Calls(rows) => {
                let chosen =
                    self.calls.get(self.cursors[Pane::Calls as usize].row).map(|row| row.change);
                let is_stale = std::mem::take(&mut self.calls_are_stale);
                let is_wanted = |row: &calls::CallRow| {
                    if is_stale {
                        row.current
                    } else {
                        row.step.is_some() && Some(row.change) == chosen
                    }
                };
                if let Some(row) = rows.iter().position(is_wanted) {
                    self.cursor(Pane::Calls).row = row;
                }
                self.calls = rows;
            }
            Update::Threads(rows) => self.threads = rows,
            Update::Quit => self.quit = true,
        }
    }

    fn answer(&mut self, title: Option<String>, rows: Vec<Choice>) {
        match &rows[..] {
            [] => {}
            [Choice { text, command: None, .. }] if text.len() < self.answer_width.into() => {
                self.notice = Some(Notice::Plain(text.clone()));
            }
            _ => {
                (self.answer, self.reply) = (lists::wrapped(&rows, self.answer_width), rows);
                *self.cursor(Pane::Answer) = Cursor::default();
                if let Some(title) = title {
                    self.question = title;
                }
                self.focus_on(Pane::Answer);
            }
        }
    }

    pub fn fit_answer(&mut self, width: u16) {
        if std::mem::replace(&mut self.answer_width, width) != width {
            self.answer = lists::wrapped(&self.reply, width);
        }
    }

    fn show(&mut self, view: SceneView) {
        let old = std::mem::replace(&mut self.view, view).scene;
        let (new, cursor) = (&self.view.scene, &mut self.cursors[Pane::Variables as usize]);
        let key = old.variables.get(cursor.row).map(|row| &row.key);
        cursor.row = new.variables.iter().position(|row| Some(&row.key) == key).unwrap_or(0);
        if old.process != new.process {
            // The answer's steps are the other process's.
            (self.reply, self.answer, self.answer_is_open) = (Vec::new(), Vec::new(), false);
            self.focus = if self.focus == Pane::Answer { Pane::Variables } else { self.focus };
        }
        if (old.process, old.stop.step, old.place.frame)
            != (new.process, new.stop.step, new.place.frame)
        {
            self.follow_position();
        }
    }

    fn follow_position(&mut self) {
        let scene = &self.view.scene;
        let line = scene.place.line.unwrap_or(1).saturating_sub(1) as usize;
        let frame = lists::selected_frame(scene);
        self.cursor(Pane::Source).row = line;
        self.cursor(Pane::Stack).row = frame;
        self.cursor(Pane::Output).row = usize::MAX;
        (self.calls_are_stale, self.has_moved) = (true, true);
    }

    pub fn handle(&mut self, event: &Event) {
        match event {
            Event::Key(key) => self.press(*key),
            Event::Mouse(mouse) => self.point(*mouse),
            Event::Paste(text) if self.typing => {
                self.input.before.push_str(&text.replace(['\r', '\n'], " "))
            }
            _ => {}
        }
    }

    fn press(&mut self, key: KeyEvent) {
        self.notice = None;
        match (key.code, key.modifiers.contains(KeyModifiers::CONTROL)) {
            (KeyCode::Char('z'), true) => self.suspend = true,
            (KeyCode::Char('c'), true) | (KeyCode::Esc, _) if self.typing => self.typing = false,
            (KeyCode::Char('c'), true) if self.busy && !self.cancelling => {
                self.act(Action::Dismiss)
            }
            (KeyCode::Char('c'), true) => self.quit = true,
            (KeyCode::Enter, _) if self.typing => self.submit(),
            (KeyCode::Tab, _) if self.typing => {
                self.queue.push(Job::Complete(self.input.before.clone()))
            }
            _ if self.typing => self.input.edit(key),
            _ if self.help => self.help = false,
            (code, false) => keys::action(code).into_iter().for_each(|action| self.act(action)),
            _ => {}
        }
    }

    fn submit(&mut self) {
        self.typing = false;
        let repeats =
            |line: &&String| Command::parse(line).is_ok_and(|it| it.repeated() == Some(it));
        match self.input.submit() {
            line if line.is_empty() => {
                self.queue.extend(self.input.last().filter(repeats).cloned().map(Job::Typed))
            }
            line => self.queue.push(Job::Typed(line)),
        }
    }

    fn act(&mut self, action: Action) {
        let (focus, scene) = (self.focus, &self.view.scene);
        let Cursor { row, area, left, .. } = self.cursors[focus as usize];
        match action {
            Action::Move(motion, direction) => {
                self.queue.push(Job::Run(Command::Move { motion, direction, count: 1 }))
            }
            Action::Run(command) => self.queue.push(Job::Run(command.clone())),
            Action::Ask(title, command) => {
                self.queue.push(Job::Ask { command: command.clone(), title: title.into() })
            }
            Action::AskOfVariable(name, command) => {
                let row = scene.variables.get(self.cursors[Pane::Variables as usize].row);
                match row.and_then(|row| row.expression.clone()) {
                    Some(expression) => {
                        let title = format!("{name} {expression}");
                        self.queue.push(Job::Ask { command: command(expression), title });
                    }
                    None => self.start_typing(&format!("{name} ")),
                }
            }
            Action::Type(text) => self.start_typing(text),
            Action::Focus(pane) => self.focus_on(pane),
            Action::Cycle(by) => {
                let count = Pane::ALL.len() - usize::from(self.answer.is_empty());
                self.focus_on(
                    Pane::ALL[(focus as usize + count).saturating_add_signed(by) % count],
                );
            }
            Action::Rows(by) => self.move_cursor(focus, by),
            Action::Pages(by) => self.move_cursor(focus, by * area.height as isize),
            Action::Pan(by) => self.cursor(focus).left = left.saturating_add_signed(by * PAN),
            Action::Scrub(by) => {
                let (from, slots) = (self.destination(), self.timeline.width.into());
                let to = scene
                    .overview
                    .step(scene.overview.slot(from, slots).saturating_add_signed(by as i64), slots);
                // A short run has fewer steps than the timeline has cells.
                let next = Step(from.0.saturating_add_signed(by as i64));
                self.scrub(if to == from && scene.overview.steps.contains(&next) {
                    next
                } else {
                    to
                });
            }
            Action::Choose | Action::Fold => {
                let item = lists::items(self, focus, row..row + 1).pop();
                let job = item.and_then(|item| match action {
                    Action::Choose => item.go.or(item.fold),
                    _ => item.fold,
                });
                self.queue.extend(job);
            }
            Action::Breakpoint => {
                let line = self.cursors[Pane::Source as usize].row as u32 + 1;
                self.queue.push(toggle_breakpoint(scene, line));
            }
            Action::Dismiss if self.busy => (self.cancelling, self.queue) = (true, Vec::new()),
            Action::Dismiss if self.answer_is_open => {
                self.answer_is_open = false;
                self.focus = if focus == Pane::Answer { Pane::Variables } else { focus };
            }
            Action::Dismiss => {}
            Action::Help => self.help = true,
            Action::Quit => self.quit = true,
        }
    }

    fn start_typing(&mut self, text: &str) {
        self.typing = true;
        self.input.start(text);
    }

    fn focus_on(&mut self, pane: Pane) {
        match pane {
            Pane::Answer if self.answer.is_empty() => return,
            Pane::Answer => self.answer_is_open = true,
            Pane::Source | Pane::Variables => {}
            Pane::Stack if self.is_wide => {}
            _ => {
                (self.tab, self.answer_is_open) = (pane, false);
                self.queue.push(Job::Refresh);
            }
        }
        self.focus = pane;
    }

    /// Rows that go on from the one before, and so lead to the same step, are passed over.
    fn move_cursor(&mut self, pane: Pane, by: isize) {
        let (last, from) = (lists::count(self, pane).saturating_sub(1), self.cursor(pane).row);
        let mut row = from.min(last).saturating_add_signed(by).min(last);
        let is_passed =
            |&row: &usize| self.answer[row].goes_on && self.answer[row].command.is_some();
        if pane == Pane::Answer && by == 1 {
            row = (row..=last).find(|row| !is_passed(row)).unwrap_or(row);
        } else if pane == Pane::Answer && by == -1 {
            row = (0..=row).rfind(|row| !is_passed(row)).unwrap_or(row);
        }
        self.cursor(pane).row = row;
    }

    fn destination(&self) -> Step {
        match self.queue.last() {
            Some(&Job::Scrub(step)) => step,
            _ => self.view.scene.stop.step,
        }
    }

    fn scrub(&mut self, step: Step) {
        self.queue.pop_if(|job| matches!(job, Job::Scrub(_)));
        self.queue.push(Job::Scrub(step));
    }

    fn point(&mut self, mouse: MouseEvent) {
        let at = Position::new(mouse.column, mouse.row);
        let pane =
            Pane::ALL.into_iter().find(|&pane| self.cursors[pane as usize].area.contains(at));
        match (mouse.kind, pane) {
            (MouseEventKind::Down(MouseButton::Left), _) if self.help => self.help = false,
            (MouseEventKind::Down(MouseButton::Left), _) => {
                (self.dragging, self.notice) = (self.timeline.contains(at), None);
                if let Some(&(_, pane)) = self.titles.iter().find(|title| title.0.contains(at)) {
                    self.focus_on(pane);
                }
                pane.into_iter().for_each(|pane| self.click(pane, at));
            }
            (MouseEventKind::Drag(MouseButton::Left), _) => {}
            (MouseEventKind::ScrollUp, Some(pane)) => return self.move_cursor(pane, -WHEEL),
            (MouseEventKind::ScrollDown, Some(pane)) => return self.move_cursor(pane, WHEEL),
            _ => self.dragging = false,
        }
        if self.dragging {
            let slot = at.x.saturating_sub(self.timeline.x);
            self.scrub(self.view.scene.overview.step(slot.into(), self.timeline.width.into()));
        }
    }

    fn click(&mut self, pane: Pane, at: Position) {
        let Cursor { top, area, .. } = *self.cursor(pane);
        let row = top + usize::from(at.y - area.y);
        self.focus = pane;
        if row < lists::count(self, pane) {
            self.cursor(pane).row = row;
            let is_on_margin = pane == Pane::Source && at.x < area.x + 2;
            self.act(if is_on_margin { Action::Breakpoint } else { Action::Choose });
        }
    }
}

fn toggle_breakpoint(scene: &Scene, line: u32) -> Job {
    if scene.breakpoints.contains(&line) {
        let file = &scene.place.file;
        let location = Location::Line { file: Some(file.clone()), line };
        let command = Command::Clear(Clearing::At(location));
        Job::Ask { command, title: format!("clear {file}:{line}") }
    } else {
        let location = Location::Line { file: None, line };
        let command = Command::Break { location, temporary: false, condition: None };
        Job::Ask { command, title: format!("break {line}") }
    }
}
