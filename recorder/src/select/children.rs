//! Which of the programs that a recorded process starts are led into the session.
//!
//! A Python interpreter takes the session out of its environment again. Anything else would see
//! it, so it gets it only if it looks set to start one.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use crate::sys::spawn::{OwnedStrings, StackPath, Strings};

pub const VARIABLE: &[u8] = b"PYTHONPATH=";
/// How far into a command line a Python is looked for.
const WORDS: usize = 64;

fn variable<'a>(variables: Strings<'a>, prefix: &[u8]) -> Option<&'a [u8]> {
    variables.iter().find_map(|variable| variable.strip_prefix(prefix))
}

/// The PYTHONPATH that leads a child with these variables into the session.
pub fn search_path(session: &Path, variables: Strings<'_>) -> Vec<u8> {
    ttd_ring::search_path(session, variable(variables, VARIABLE))
}

/// The variables, with that PYTHONPATH in place of their own.
pub fn environment(session: &Path, variables: Strings<'_>) -> Option<OwnedStrings> {
    let entry = &[VARIABLE, &search_path(session, variables)].concat()[..];
    let replaced =
        variables.iter().map(|other| if other.starts_with(VARIABLE) { entry } else { other });
    OwnedStrings::new(replaced.chain(variable(variables, VARIABLE).is_none().then_some(entry)))
}

/// What `execve` is about to be given.
pub struct Launch<'a> {
    pub program: &'a [u8],
    pub arguments: Strings<'a>,
    pub variables: Strings<'a>,
}

impl Launch<'_> {
    /// It does not allocate, so a child of `vfork` may ask.
    pub fn leads_to_python(&self) -> bool {
        let arguments = self.arguments.iter().skip(1);
        let links_to_python = |mut path: StackPath| path.follow_links().is_some_and(is_python);
        if is_python(self.program) || StackPath::new(&[self.program]).is_some_and(links_to_python) {
            return !ignores_search_path(arguments);
        }
        let is_separator = |byte: &u8| b" \t\n;&|()`'\"=".contains(byte);
        let words = arguments.flat_map(|argument| argument.split(is_separator));
        let mut words = words.filter(|word| !word.is_empty()).take(WORDS);
        self.is_script(self.program) || words.any(|word| is_python(word) || self.is_script(word))
    }

    fn is_script(&self, name: &[u8]) -> bool {
        let folders =
            variable(self.variables, b"PATH=").unwrap_or_default().split(|&byte| byte == b':');
        let mut folders = folders.filter(|folder| !folder.is_empty() && !name.starts_with(b"/"));
        path(name).extension().is_some_and(|extension| extension == "py" || extension == "sh")
            || has_interpreter_line(&[name])
            || folders.any(|folder| has_interpreter_line(&[folder, b"/", name]))
    }
}

fn path(bytes: &[u8]) -> &Path {
    OsStr::from_bytes(bytes).as_ref()
}

fn is_python(program: &[u8]) -> bool {
    path(program).file_name().is_some_and(|name| name.as_bytes().starts_with(b"python"))
}

fn has_interpreter_line(parts: &[&[u8]]) -> bool {
    StackPath::new(parts).is_some_and(|path| path.has_interpreter_line())
}

/// Whether an interpreter's arguments include `-E`, `-I` or `-S`.
fn ignores_search_path<'a>(mut arguments: impl Iterator<Item = &'a [u8]>) -> bool {
    while let Some([b'-', letters @ ..]) = arguments.next() {
        match letters
            .iter()
            .position(|letter| b"EISWXcm-".contains(letter))
            .map(|at| &letters[at..])
        {
            Some([b'E' | b'I' | b'S', ..]) => return true,
            Some([b'W' | b'X']) => drop(arguments.next()),
            Some([b'c' | b'm' | b'-', ..]) => break,
            _ => {}
        }
    }
    false
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::os::unix::fs::{PermissionsExt, symlink};

    use super::*;
    use crate::sys::counting_allocator::allocations;

    fn strings(texts: &[&str]) -> OwnedStrings {
        OwnedStrings::new(texts.iter().map(|text| text.as_bytes())).unwrap()
    }

    /// Also checks that finding out allocates nothing.
    #[track_caller]
    fn leads_to_python(command: &[&str], variables: &[&str]) -> bool {
        let (arguments, variables) = (strings(command), strings(variables));
        let launch = Launch {
            program: command[0].as_bytes(),
            arguments: arguments.strings(),
            variables: variables.strings(),
        };
        let before = allocations();
        assert!(before > 0);
        let answer = launch.leads_to_python();
        assert_eq!(allocations(), before);
        answer
    }

    #[test]
    fn an_interpreter_is_led_in_unless_it_ignores_the_variable() {
        assert!(leads_to_python(&["python3", "-u", "-c", "-I"], &[]));
        assert!(leads_to_python(&["python3", "-W", "-I", "app.py"], &[]));
        assert!(!leads_to_python(&["python3", "-uI", "app.py"], &[]));
        assert!(!leads_to_python(&["python3", "-X", "dev", "-S"], &[]));
    }

    #[test]
    fn another_program_is_led_in_if_it_names_python() {
        assert!(leads_to_python(&["sh", "-c", "cd app&&python3 -V"], &[]));
        assert!(leads_to_python(&["uv", "run", "app.py"], &[]));
        assert!(!leads_to_python(&["sh", "-c", "env"], &[]));
        assert!(!leads_to_python(&["echo", &"long".repeat(2000)], &["PATH=/nowhere"]));
    }

    #[test]
    fn links_and_scripts_are_looked_into() {
        let folder = tempfile::tempdir().unwrap();
        let at = |name: &str| format!("{}/{name}", folder.path().display());
        for (name, text, mode) in [
            ("python3", "", 0o755),
            ("tool", "#!x", 0o755),
            ("binary", "ELF", 0o755),
            ("notes", "#!x", 0o644),
        ] {
            fs::write(at(name), text).unwrap();
            fs::set_permissions(at(name), fs::Permissions::from_mode(mode)).unwrap();
        }
        for (link, target) in
            [("near", "python3"), ("far", &at("near")), ("broken", "python2"), ("loop", "loop")]
        {
            symlink(target, at(link)).unwrap();
        }
        for name in ["near", "far", "tool"] {
            assert!(leads_to_python(&[&at(name)], &[]), "{name}");
        }
        for name in ["broken", "loop", "binary", "notes"] {
            assert!(!leads_to_python(&[&at(name)], &[]), "{name}");
        }
        assert!(leads_to_python(&["env", "tool"], &[&format!("PATH=/nowhere::{}", at(""))]));
        assert!(!leads_to_python(&["env", "tool"], &["PATH=/nowhere"]));
    }

    #[test]
    fn the_session_comes_first_on_the_search_path() {
        let check = |variables: &[&str], expected: &[&str]| {
            let changed = environment(Path::new("/session"), strings(variables).strings()).unwrap();
            let changed: Vec<_> = changed.strings().iter().map(String::from_utf8_lossy).collect();
            assert_eq!(changed, expected);
        };
        check(&["A=1"], &["A=1", "PYTHONPATH=/session"]);
        check(&["PYTHONPATH=/own", "A=1"], &["PYTHONPATH=/session:/own", "A=1"]);
    }
}
