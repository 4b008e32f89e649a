//! The one table of keys: what each does, and its help.

use ratatui::crossterm::event::KeyCode::{self, *};

use super::app::Pane;

#[derive(Clone, Copy)]
pub enum Action {
    Run(&'static str),
    /// Runs a command on the selected variable.
    Ask(&'static str),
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

pub struct Binding {
    pub label: &'static str,
    pub help: &'static str,
    keys: &'static [(KeyCode, Action)],
}

const fn bind(
    label: &'static str,
    help: &'static str,
    keys: &'static [(KeyCode, Action)],
) -> Binding {
    Binding { label, help, keys }
}

use Action::*;

#[rustfmt::skip]
pub static GROUPS: &[(&str, &[Binding])] = &[
    ("Move (a capital goes back)", &[
        bind("→ ←", "step, into calls", &[(Right, Run("step")), (Left, Run("rstep"))]),
        bind("s S", "the same", &[(Char('s'), Run("step")), (Char('S'), Run("rstep"))]),
        bind("n N", "next line, over calls", &[(Char('n'), Run("next")), (Char('N'), Run("rnext"))]),
        bind("r R", "to the return, or the call", &[(Char('r'), Run("return")), (Char('R'), Run("rreturn"))]),
        bind("c C", "continue to a breakpoint", &[(Char('c'), Run("continue")), (Char('C'), Run("rcontinue"))]),
        bind("g G x", "start, end, crash", &[(Char('g'), Run("goto start")), (Char('G'), Run("goto end")), (Char('x'), Run("goto crash"))]),
        bind("[ ]", "along the timeline (or drag)", &[(Char('['), Scrub(-1)), (Char(']'), Scrub(1))]),
        bind("z", "undo the last move", &[(Char('z'), Run("undo"))]),
        bind("u d", "caller's, callee's frame", &[(Char('u'), Run("up")), (Char('d'), Run("down"))]),
        bind("b", "breakpoint on the source line", &[(Char('b'), Breakpoint)]),
        bind("m", "mark this step", &[(Char('m'), Type("mark "))]),
    ]),
    ("Ask", &[
        bind("w", "why has the variable this value?", &[(Char('w'), Ask("why"))]),
        bind("h", "its history", &[(Char('h'), Ask("history"))]),
        bind("p W", "print it in full, watch it", &[(Char('p'), Ask("pp")), (Char('W'), Ask("watch"))]),
        bind("e", "all exceptions", &[(Char('e'), Run("exceptions"))]),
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
