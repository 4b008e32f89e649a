//! The value of PYTHONPATH that leads an interpreter into a session. The bootstrap undoes it.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

/// The session's link to the recorder.
pub const RECORDER_LINK: &str = "_recorder.so";

/// Puts `session` before the program's own value, in place of any enclosing session. A final
/// slash stands for an empty value, as an empty entry would mean the working directory.
pub fn search_path(session: &Path, own: Option<&[u8]>) -> Vec<u8> {
    let session = session.as_os_str().as_bytes();
    match own.and_then(without_session) {
        None => session.into(),
        Some([]) => [session, b"/"].concat(),
        Some(own) => [session, b":", own].concat(),
    }
}

fn without_session(value: &[u8]) -> Option<&[u8]> {
    let mut parts = value.splitn(2, |&byte| byte == b':');
    let first = parts.next()?;
    if !Path::new(OsStr::from_bytes(first)).join(RECORDER_LINK).is_symlink() {
        return Some(value);
    }
    parts.next().or(first.ends_with(b"/").then_some(&[]))
}
