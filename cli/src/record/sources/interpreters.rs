//! Asks the recorded interpreter how it reads and compiles a source.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::io::{self, Read, Write};
use std::process::{Child, Command, Stdio};

use super::compiled::Compiled;

const HELPER: &str = include_str!("helper.py");

/// Keeps a process of each interpreter at hand, from the first file that needs it.
#[derive(Default)]
pub struct Interpreters(HashMap<String, Helper>);

struct Helper(Child);

impl Interpreters {
    /// Line ends become `\n`, as they do for Python's tokenizer.
    pub fn text(&mut self, bytes: &[u8], is_utf8: bool, python: &str) -> String {
        let decoded = (!is_utf8 && !bytes.is_ascii()).then(|| self.ask(python, b'd', bytes));
        let text = String::from_utf8_lossy_owned(decoded.flatten().unwrap_or_else(|| bytes.into()));
        text.replace("\r\n", "\n").replace('\r', "\n")
    }

    /// The module's own code is first. Empty for a text that is not Python, and `None` if the interpreter gives no answer.
    pub fn compile(&mut self, text: &str, python: &str) -> Option<Vec<Compiled>> {
        serde_json::from_slice(&self.ask(python, b'c', text.as_bytes())?).ok()
    }

    fn ask(&mut self, python: &str, job: u8, source: &[u8]) -> Option<Vec<u8>> {
        let helper = match self.0.entry(python.into()) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(unknown) => unknown.insert(Helper::start(python).ok()?),
        };
        helper.ask(job, source).inspect_err(|_| drop(self.0.remove(python))).ok()
    }
}

impl Helper {
    fn start(python: &str) -> io::Result<Self> {
        let mut command = Command::new(python);
        command.args(["-I", "-S", "-c", HELPER]);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().map(Self)
    }

    fn ask(&mut self, job: u8, source: &[u8]) -> io::Result<Vec<u8>> {
        let pipes = self.0.stdin.as_mut().zip(self.0.stdout.as_mut());
        let (requests, answers) = pipes.ok_or(io::ErrorKind::BrokenPipe)?;
        requests.write_all(&[&[job][..], &(source.len() as u64).to_le_bytes(), source].concat())?;
        let (mut length, mut answer) = ([0; 8], Vec::new());
        answers.read_exact(&mut length)?;
        answers.take(u64::from_le_bytes(length)).read_to_end(&mut answer)?;
        Ok(answer)
    }
}

impl Drop for Helper {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_what_python_reads() {
        let mut interpreters = Interpreters::default();
        let mut text = |bytes: &[u8], is_utf8| interpreters.text(bytes, is_utf8, "python3");
        assert_eq!(text(b"a\r\nb\rc\n", false), "a\nb\nc\n");
        assert_eq!(text(b"\xef\xbb\xbf'\xc3\xa9'\r\n", false), "'é'\n");
        assert_eq!(text(b"# coding: latin-1\n'\xe9'", false), "# coding: latin-1\n'é'");
        assert_eq!(text(b"# coding: latin-1\n'\xc3\xa9'", true), "# coding: latin-1\n'é'");
        assert_eq!(text(b"# coding: nonesuch\n'\xc3\xa9'", false), "# coding: nonesuch\n'é'");
        assert_eq!(text(b"# coding: cp1251\n'\xff'", false), "# coding: cp1251\n'я'");
    }
}
