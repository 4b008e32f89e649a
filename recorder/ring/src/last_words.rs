//! The file in which a process describes the signal that is killing it.
//!
//! The process may be too broken to finish, so the parts come in order of risk: a line with the
//! signal's number, lines from `backtrace_symbols_fd`, a zero byte, and a [`Scene`].

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use crate::RECORDER_LINK;
use ttd_format::meta::{Fatal, Scene};

pub struct LastWords(pub File);

fn with_path<R>(
    session: &Path,
    pid: u32,
    work: impl FnOnce(&Path) -> io::Result<R>,
) -> io::Result<R> {
    let mut path = io::Cursor::new([0; 4096]);
    path.write_all(session.as_os_str().as_bytes())?;
    write!(path, "/{pid}.fatal")?;
    work(OsStr::from_bytes(&path.get_ref()[..path.position() as usize]).as_ref())
}

impl LastWords {
    /// It allocates nothing, as the allocator may be what failed.
    pub fn begin(session: &Path, pid: u32, signal: i32) -> io::Result<Self> {
        let mut file = with_path(session, pid, |path| File::create(path))?;
        writeln!(file, "{signal}").map(|()| Self(file))
    }

    pub fn end(mut self, scene: &Scene) -> io::Result<()> {
        self.0.write_all(&[0])?;
        self.0.write_all(&rmp_serde::to_vec(scene).map_err(io::Error::other)?)
    }

    pub(crate) fn take(session: &Path, pid: u32) -> Option<Fatal> {
        let take = |path: &Path| fs::read(path).and_then(|all| fs::remove_file(path).map(|()| all));
        let bytes = with_path(session, pid, take).ok()?;
        let mut parts = bytes.splitn(2, |&byte| byte == 0);
        let text = String::from_utf8_lossy(parts.next()?);
        let mut lines = text.lines();
        // From the interpreter's loop outwards, the Python stack says more.
        let is_inner = |line: &&str| !line.contains("(_PyEval_") && !line.contains(RECORDER_LINK);
        Some(Fatal {
            signal: lines.next()?.parse().ok()?,
            backtrace: lines.take_while(is_inner).map(without_address).collect(),
            scene: parts
                .next()
                .and_then(|scene| rmp_serde::from_slice(scene).ok())
                .unwrap_or_default(),
        })
    }
}

/// Leaves `library(symbol+offset)`, which is what `addr2line` needs.
fn without_address(line: &str) -> String {
    let place = line.rsplit_once('[').map(|(place, _)| place.trim_end());
    place.filter(|place| place.contains('+')).unwrap_or(line).into()
}
