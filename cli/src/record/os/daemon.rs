//! Living on apart from the program that started this process.

use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::stdio::{dup2_stderr, dup2_stdout};

/// Returns only in a new process, which is no child of the program's, is out of reach of its
/// terminal, and writes to `messages` in place of its streams. Call it before starting any thread.
pub fn detach(messages: &File) -> io::Result<()> {
    // SAFETY: there is no other thread, and none of the calls takes a pointer.
    unsafe {
        match libc::fork() {
            -1 => return Err(io::Error::last_os_error()),
            0 => libc::signal(libc::SIGCHLD, libc::SIG_DFL),
            _ => libc::_exit(0),
        };
    }
    // SAFETY: it sets no handler. A write past the limit on a file's size then just fails.
    unsafe { libc::signal(libc::SIGXFSZ, libc::SIG_IGN) };
    rustix::process::setsid()?;
    dup2_stdout(messages)?;
    Ok(dup2_stderr(messages)?)
}

/// Whether there is something to read, or a connection to accept, within `limit`.
pub fn is_ready(source: &impl AsFd, limit: Duration) -> bool {
    let limit = Timespec::try_from(limit).ok();
    poll(&mut [PollFd::new(source, PollFlags::IN)], limit.as_ref()).is_ok_and(|ready| ready > 0)
}

/// Call it while there is no other thread.
pub fn clear_environment() {
    // SAFETY: there is no other thread.
    unsafe { libc::clearenv() };
}
