//! The one table of keys: what each does, and its help.

use ratatui::crossterm::event::KeyCode::{self, *};
use ttd_replayer::Command;
use ttd_replayer::analysis::queries::Query;
use ttd_replayer::motion::Motion;
use ttd_replayer::search::Direction::{self, Backward, Forward};
use ttd_replayer::session::Target;

use super::app::Pane;

#[derive(Clone, Copy)]
pub enum Action {
    Move(Motion, Direction),
    Run(&'static Command),
    /// Shows a command's answer under this title.
    Ask(&'static str, &'static Command),
    /// Asks about the selected variable, or with none starts to type the command's name.
    AskOfVariable(&'static str, fn(String) -> Command),
    /// Opens the command line with this text.
    Type(&'static str),
    Focus(Pane),
    Cycle(isize),
    Rows(isize),
    Pages(isize),
    Pan(isize),
    Scrub(isize),
    Choose,
    Fold,
    Breakpoint,
    Dismiss,
    Help,
    Quit,
}

pub struct KeyBinding {
    pub label: &'static str,
    pub help: &'static str,
    keys: &'static [(KeyCode, Action)],
}

const fn bind(
    label: &'static str,
    help: &'static str,
    keys: &'static [(KeyCode, Action)],
) -> KeyBinding {
    KeyBinding { label, help, keys }
}

use Action::*;

#[rustfmt::skip]
pub static GROUPS: &[(&str, &[KeyBinding])] = &[
    ("Move (a capital goes back)", &[
        bind("→ ←", "step, into calls", &[(Right, Move(Motion::Step, Forward)), (Left, Move(Motion::Step, Backward))]),
        bind("s S", "the same", &[(Char('s'), Move(Motion::Step, Forward)), (Char('S'), Move(Motion::Step, Backward))]),
        bind("n N", "next line, over calls", &[(Char('n'), Move(Motion::Next, Forward)), (Char('N'), Move(Motion::Next, Backward))]),
        bind("r R", "to the return, or the call", &[(Char('r'), Move(Motion::Out, Forward)), (Char('R'), Move(Motion::Out, Backward))]),
        bind("c C", "continue to a breakpoint", &[(Char('c'), Move(Motion::Continue, Forward)), (Char('C'), Move(Motion::Continue, Backward))]),
        bind("g G x", "start, end, crash", &[(Char('g'), Run(&Command::Goto(Target::Start))), (Char('G'), Run(&Command::Goto(Target::End))), (Char('x'), Run(&Command::Goto(Target::Crash)))]),
        bind("[ ]", "along the timeline (or drag)", &[(Char('['), Scrub(-1)), (Char(']'), Scrub(1))]),
        bind("z", "undo the last move", &[(Char('z'), Run(&Command::Undo))]),
        bind("u d", "caller's, callee's frame", &[(Char('u'), Run(&Command::Up(1))), (Char('d'), Run(&Command::Down(1)))]),
        bind("b", "breakpoint on the source line", &[(Char('b'), Breakpoint)]),
        bind("m", "mark this step", &[(Char('m'), Type("mark "))]),
    ]),
    ("Ask", &[
        bind("w", "why has the variable this value?", &[(Char('w'), AskOfVariable("why", Command::Why))]),
        bind("h", "its history", &[(Char('h'), AskOfVariable("history", |it| Command::Ask(Query::History(it))))]),
        bind("p W", "print it in full, watch it", &[
            (Char('p'), AskOfVariable("pp", |expression| Command::Print { expression, pretty: true })),
            (Char('W'), AskOfVariable("watch", Command::Watch)),
        ]),
        bind("e", "all exceptions", &[(Char('e'), Ask("exceptions", &Command::Ask(Query::Exceptions)))]),
        bind("/", "find in values and output", &[(Char('/'), Type("find "))]),
        bind(":", "any command; try :help", &[(Char(':'), Type(""))]),
    ]),
    ("Look", &[
        bind("Tab 1-7", "choose a pane (or click)", &[
            (Tab, Cycle(1)), (BackTab, Cycle(-1)),
            (Char('1'), Focus(Pane::Source)), (Char('2'), Focus(Pane::Variables)),
            (Char('3'), Focus(Pane::Stack)), (Char('4'), Focus(Pane::Output)),
            (Char('5'), Focus(Pane::Calls)), (Char('6'), Focus(Pane::Threads)),
            (Char('7'), Focus(Pane::Answer)),
        ]),
        bind("↑ ↓ k j", "select a row", &[(Up, Rows(-1)), (Down, Rows(1)), (Char('k'), Rows(-1)), (Char('j'), Rows(1))]),
        bind("PgUp PgDn", "a page; also Home, End", &[(PageUp, Pages(-1)), (PageDown, Pages(1)), (Home, Rows(isize::MIN)), (End, Rows(isize::MAX))]),
        bind("< >", "scroll sideways", &[(Char('<'), Pan(-1)), (Char('>'), Pan(1))]),
        bind("Enter", "open the row, or go there", &[(Enter, Choose)]),
        bind("Space", "open or close the row", &[(Char(' '), Fold)]),
        bind("Esc", "cancel a search, close", &[(Esc, Dismiss)]),
        bind("? q", "this help, quit", &[(Char('?'), Help), (Char('q'), Quit)]),
    ]),
];

pub fn action(code: KeyCode) -> Option<Action> {
    let keys = GROUPS.iter().flat_map(|group| group.1).flat_map(|binding| binding.keys);
    keys.copied().find(|key| key.0 == code).map(|key| key.1)
}

/// The keys that the bottom line names, most useful first.
pub fn hints(focus: Pane) -> impl Iterator<Item = (&'static str, &'static str)> {
    let own: &[_] = match focus {
        Pane::Source => &[("b", "breakpoint"), ("c/C", "continue")],
        Pane::Variables => &[("w", "why"), ("Enter", "open")],
        Pane::Stack | Pane::Threads => &[("Enter", "select")],
        Pane::Output => &[("Enter", "go to its print")],
        Pane::Calls => &[("Enter", "go there"), ("Space", "open")],
        Pane::Answer => &[("Enter", "go there"), ("Esc", "close")],
    };
    let common =
        [("Tab", "pane"), (":", "command"), ("n/N", "next/back"), ("h", "history"), ("z", "undo")];
    [("←→", "step")].into_iter().chain(own.iter().copied()).chain(common)
}
