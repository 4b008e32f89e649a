//! Commands that take a password after an option of one letter, which says nothing by itself.

use std::ops::Range;

use super::line::{self, Bare, Lead};

/// How far after a command its options are sought.
const LONGEST: usize = 512;

#[derive(Clone, Copy)]
pub struct Command {
    pub name: &'static str,
    options: &'static [&'static str],
    /// The value is `user:password`.
    has_user: bool,
}

/// MySQL's `-p` has its value attached. Before a space it means to ask.
pub const ALL: [Command; 6] = [
    Command { name: "mysql", options: &[" -p"], has_user: false },
    Command { name: "mariadb", options: &[" -p"], has_user: false },
    Command { name: "sshpass", options: &[" -p ", " -p"], has_user: false },
    Command { name: "docker login", options: &[" -p "], has_user: false },
    Command { name: "redis-cli", options: &[" -a "], has_user: false },
    Command { name: "curl", options: &[" -u ", " --user ", " --proxy-user "], has_user: true },
];

impl Command {
    /// The password of the command whose name is at `at`.
    pub fn password(&self, text: &[u8], at: usize) -> Option<Range<usize>> {
        let rest = &text[at..text.len().min(at + LONGEST)];
        let rest = &rest[..line::end(rest, 0)];
        let after =
            |option: &&str| Some(memchr::memmem::find(rest, option.as_bytes())? + option.len());
        let start = at + self.options.iter().find_map(after)?;
        let value = match text.get(start)? {
            b'"' | b'\'' => Some(line::quoted(text, start)).filter(|it| it.1)?.0,
            _ => {
                let quote = line::open_quote(text, at);
                Bare { lead: Lead::Words, quote, separators: b"", joint: 0 }.value(text, start)
            }
        };
        let user = if self.has_user { memchr::memchr(b':', &text[value.clone()])? + 1 } else { 0 };
        Some(value.start + user..value.end)
    }
}
