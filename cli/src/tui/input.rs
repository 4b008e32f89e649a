//! The command line's text and history.

use ratatui::crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use ttd_replayer::Completion;

#[derive(Default)]
pub struct Input {
    /// The text on each side of the cursor.
    pub before: String,
    pub after: String,
    history: Vec<String>,
    /// How far back in the history the text is from.
    recalled: usize,
}

impl Input {
    pub fn start(&mut self, text: &str) {
        (self.before, self.after, self.recalled) = (text.into(), String::new(), 0);
    }

    pub fn submit(&mut self) -> String {
        let line = format!("{}{}", self.before, self.after).trim().to_owned();
        if !line.is_empty() && self.history.last() != Some(&line) {
            self.history.push(line.clone());
        }
        line
    }

    pub fn last(&self) -> Option<&String> {
        self.history.last()
    }

    pub fn edit(&mut self, key: KeyEvent) {
        use KeyCode::*;
        let Self { before, after, .. } = self;
        match (key.code, key.modifiers.contains(KeyModifiers::CONTROL)) {
            (Char(typed), false) => before.push(typed),
            (Backspace, _) | (Char('h'), true) => drop(before.pop()),
            (Delete, _) if !after.is_empty() => drop(after.remove(0)),
            (Left, _) => before.pop().into_iter().for_each(|moved| after.insert(0, moved)),
            (Right, _) if !after.is_empty() => before.push(after.remove(0)),
            (Home, _) | (Char('a'), true) => after.insert_str(0, &std::mem::take(before)),
            (End, _) | (Char('e'), true) => before.push_str(&std::mem::take(after)),
            (Char('u'), true) => before.clear(),
            (Char('k'), true) => after.clear(),
            (Char('w'), true) => {
                before.truncate(before.trim_end().rfind(' ').map_or(0, |at| at + 1))
            }
            (Up, _) => self.recall(self.recalled + 1),
            (Down, _) => self.recall(self.recalled.saturating_sub(1)),
            _ => {}
        }
    }

    fn recall(&mut self, back: usize) {
        if let Some(index) = self.history.len().checked_sub(back).filter(|_| back != self.recalled)
        {
            self.start(&self.history.get(index).cloned().unwrap_or_default());
            self.recalled = back;
        }
    }

    /// Types as much as all the candidates share.
    pub fn complete(&mut self, completion: &Completion) {
        let (Some(first), Some(last)) =
            (completion.candidates.first(), completion.candidates.last())
        else {
            return;
        };
        self.before.truncate(completion.start);
        self.before
            .extend(first.chars().zip(last.chars()).map_while(|(a, b)| (a == b).then_some(a)));
        if completion.start == 0 && first == last {
            self.before.push(' ');
        }
    }
}
