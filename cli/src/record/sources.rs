//! Turns a source file's bytes into the text that Python read.

use std::io::{self, Read, Write};
use std::process::{Child, Command, Stdio};

/// Answers each file with its text. Both come after a length of eight bytes.
const DECODE: &str = r#"
import io, sys, tokenize
requests, answers = sys.stdin.buffer, sys.stdout.buffer
while length := requests.read(8):
    source = requests.read(int.from_bytes(length, "little"))
    encoding, _ = tokenize.detect_encoding(io.BytesIO(source).readline)
    text = source.decode(encoding, "replace").encode("utf-8", "replace")
    answers.write(len(text).to_bytes(8, "little") + text)
    answers.flush()
"#;

/// Keeps one interpreter at hand, from the first file that needs it.
#[derive(Default)]
pub struct SourceDecoder {
    helper: Option<Child>,
}

impl SourceDecoder {
    /// Line ends become `\n`, as they do for Python's tokenizer.
    pub fn text(&mut self, bytes: &[u8], is_utf8: bool, python: &str) -> String {
        let decoded = (!is_utf8 && !bytes.is_ascii()).then(|| self.ask(bytes, python));
        if matches!(decoded, Some(Err(_))) {
            *self = Self::default();
        }
        let decoded = decoded.and_then(Result::ok);
        let text = String::from_utf8_lossy(decoded.as_deref().unwrap_or(bytes));
        text.replace("\r\n", "\n").replace('\r', "\n")
    }

    fn ask(&mut self, bytes: &[u8], python: &str) -> io::Result<Vec<u8>> {
        let helper = match &mut self.helper {
            Some(helper) => helper,
            none => none.insert(
                Command::new(python)
                    .args(["-I", "-S", "-c", DECODE])
                    .stdin(Stdio::piped())
                    .stdout(Stdio::piped())
                    .stderr(Stdio::null())
                    .spawn()?,
            ),
        };
        let pipes = helper.stdin.as_mut().zip(helper.stdout.as_mut());
        let (requests, answers) = pipes.ok_or(io::ErrorKind::BrokenPipe)?;
        requests.write_all(&(bytes.len() as u64).to_le_bytes())?;
        requests.write_all(bytes)?;
        let (mut length, mut text) = ([0; 8], Vec::new());
        answers.read_exact(&mut length)?;
        answers.take(u64::from_le_bytes(length)).read_to_end(&mut text)?;
        Ok(text)
    }
}

impl Drop for SourceDecoder {
    fn drop(&mut self) {
        if let Some(helper) = &mut self.helper {
            let _ = helper.kill().and_then(|()| helper.wait());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_what_python_reads() {
        let mut decoder = SourceDecoder::default();
        let mut text = |bytes: &[u8], is_utf8| decoder.text(bytes, is_utf8, "python3");
        assert_eq!(text(b"a\r\nb\rc\n", false), "a\nb\nc\n");
        assert_eq!(text(b"\xef\xbb\xbf'\xc3\xa9'\r\n", false), "'é'\n");
        assert_eq!(text(b"# coding: latin-1\n'\xe9'", false), "# coding: latin-1\n'é'");
        assert_eq!(text(b"# coding: latin-1\n'\xc3\xa9'", true), "# coding: latin-1\n'é'");
        assert_eq!(text(b"# coding: nonesuch\n'\xc3\xa9'", false), "# coding: nonesuch\n'é'");
        assert_eq!(text(b"# coding: cp1251\n'\xff'", false), "# coding: cp1251\n'я'");
    }
}
