//! Whether a file on disk has a recorded text. A trace may name any path, so nothing but a regular
//! file of a fitting size is opened.

use std::collections::HashMap;
use std::fs::{File, Metadata};
use std::io::Read;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use encoding_rs::{Encoding, UTF_8};
use regex::bytes::Regex;
use ttd_format::label;

/// The bytes that secrets may have taken beyond their labels.
const SLACK: u64 = 1 << 20;

/// What changes when a file does.
type Stamp = (u64, u64, i64, i64);

/// Remembers its verdicts until a file changes.
#[derive(Default)]
pub struct Disk {
    verdicts: HashMap<(PathBuf, [u8; 32]), (Stamp, bool)>,
}

impl Disk {
    pub fn holds(&mut self, path: &Path, hash: &[u8; 32], text: &str) -> bool {
        let fits = |it: &Metadata| it.is_file() && it.len() <= 2 * text.len() as u64 + SLACK;
        let Some(metadata) = path.metadata().ok().filter(fits) else { return false };
        let stamp = (metadata.ino(), metadata.len(), metadata.ctime(), metadata.ctime_nsec());
        let key = (path.to_owned(), *hash);
        if let Some(&(_, verdict)) = self.verdicts.get(&key).filter(|known| known.0 == stamp) {
            return verdict;
        }
        // The kernel's own files, some of which block, have a length of 0 and so are not read.
        let mut bytes = Vec::new();
        let file = File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path);
        let read = file.and_then(|file| file.take(metadata.len()).read_to_end(&mut bytes));
        let verdict = read.is_ok() && is_same(&decode(&bytes), text.trim_start_matches('\u{feff}'));
        self.verdicts.insert(key, (stamp, verdict));
        verdict
    }
}

/// As Python reads a source file, for the encodings that editors know too.
fn decode(bytes: &[u8]) -> String {
    static CODING: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?-u)\A(?:.*\n)??[ \t\f]*#.*?coding[:=][ \t]*([-\w.]+)").expect("it is valid")
    });
    let named = CODING.captures(bytes).and_then(|found| {
        let name = String::from_utf8_lossy(&found[1]).to_lowercase().replace('_', "-");
        let spellings = [name.replace('-', ""), name.replace("cp", "windows-"), name];
        spellings.iter().find_map(|name| Encoding::for_label(name.as_bytes()))
    });
    named.unwrap_or(UTF_8).decode(bytes).0.replace("\r\n", "\n").replace('\r', "\n")
}

/// A label stands for any text on its line. A secret of several lines left those after it empty,
/// up to where it ended.
fn is_same(disk: &str, recorded: &str) -> bool {
    let (mut disk, mut is_in_secret) = (disk.split('\n'), false);
    let all_fit = recorded.split('\n').all(|line| {
        let line = if is_in_secret { label::numbered(0) + line } else { line.into() };
        is_in_secret = label::find_all(line.as_bytes()).any(|label| label.end == line.len());
        disk.next().is_some_and(|actual| label::stands_for(line.as_bytes(), actual.as_bytes()))
    });
    all_fit && disk.next().is_none()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn decodes_as_python_does() {
        assert_eq!(decode(b"\xef\xbb\xbf'\xc3\xa9'\r\nb\r"), "'é'\nb\n");
        assert_eq!(decode(b"#!x\n# coding: latin_1\n'\xe9'"), "#!x\n# coding: latin_1\n'é'");
        assert_eq!(decode(b"# coding=cp1251\n'\xff'"), "# coding=cp1251\n'я'");
    }

    #[test]
    fn a_label_stands_for_its_secret_alone() {
        assert!(is_same("key = 'abc'\nx = 1\n", "key = '<redacted:1>'\nx = 1\n"));
        assert!(is_same("key = '''a\nb\nc'''\n", "key = '''<redacted:1>\n\n'''\n"));
        assert!(!is_same("key = 'abc'\nx = 2\n", "key = '<redacted:1>'\nx = 1\n"));
        assert!(!is_same("yek = 'abc'\n", "key = '<redacted:1>'\n"));
        assert!(!is_same("key = 'abc'\n\n", "key = '<redacted:1>'\n"));
    }
}
