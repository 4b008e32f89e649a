//! Which of the programs that a recorded process starts are led into the session.
//!
//! A Python interpreter takes the session out of its environment again. Anything else would see
//! it, so it gets it only if it looks set to start one.

use std::ffi::OsStr;
use std::fs::File;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

pub const VARIABLE: &[u8] = b"PYTHONPATH=";
/// How far into a command line a Python is looked for.
const WORDS: usize = 64;

/// What `execve` is about to be given.
pub struct Launch<'a> {
    pub program: &'a [u8],
    pub arguments: &'a [&'a [u8]],
    pub variables: &'a [&'a [u8]],
}

impl Launch<'_> {
    /// The child's PYTHONPATH, unless it is to stay as it is.
    pub fn search_path(&self, session: &Path) -> Option<Vec<u8>> {
        self.leads_to_python().then(|| ttd_ring::search_path(session, self.variable(VARIABLE)))
    }

    fn variable(&self, prefix: &[u8]) -> Option<&[u8]> {
        self.variables.iter().find_map(|variable| variable.strip_prefix(prefix))
    }

    fn leads_to_python(&self) -> bool {
        let (program, arguments) =
            (path(self.program), self.arguments.get(1..).unwrap_or_default());
        if is_python(program) || program.canonicalize().is_ok_and(|real| is_python(&real)) {
            return !ignores_search_path(arguments);
        }
        let is_separator = |byte: &u8| b" \t\n;&|()`'\"=".contains(byte);
        let words = arguments.iter().flat_map(|argument| argument.split(is_separator));
        let mut words = words.filter(|word| !word.is_empty()).take(WORDS).map(path);
        self.is_script(program) || words.any(|word| is_python(word) || self.is_script(word))
    }

    fn is_script(&self, name: &Path) -> bool {
        let folders = self.variable(b"PATH=").unwrap_or_default().split(|&byte| byte == b':');
        name.extension().is_some_and(|extension| extension == "py" || extension == "sh")
            || has_interpreter_line(name)
            || folders.map(path).any(|folder| has_interpreter_line(&folder.join(name)))
    }
}

fn path(bytes: &[u8]) -> &Path {
    OsStr::from_bytes(bytes).as_ref()
}

fn is_python(program: &Path) -> bool {
    program.file_name().is_some_and(|name| name.as_bytes().starts_with(b"python"))
}

fn has_interpreter_line(file: &Path) -> bool {
    let mut start = [0; 2];
    file.metadata().is_ok_and(|file| file.is_file() && file.mode() & 0o111 != 0)
        && File::open(file).and_then(|mut file| file.read_exact(&mut start)).is_ok()
        && start == *b"#!"
}

/// Whether an interpreter's arguments include `-E`, `-I` or `-S`.
fn ignores_search_path(arguments: &[&[u8]]) -> bool {
    let mut arguments = arguments.iter();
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
