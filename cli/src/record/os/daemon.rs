//! Living on apart from the program that started this process.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::time::Duration;

/// Returns only in a new process, which is no child of the program's, is out of reach of its
/// terminal, and writes to `messages` in place of its streams. Call it before starting any thread.
pub fn detach(messages: &File) -> io::Result<()> {
    // SAFETY: there is no other thread, and none of the calls takes a pointer.
    unsafe {
        match libc::fork() {
            -1 => return Err(io::Error::last_os_error()),
            0 => libc::setsid(),
            _ => libc::_exit(0),
        };
        libc::signal(libc::SIGCHLD, libc::SIG_DFL);
        libc::dup2(messages.as_raw_fd(), libc::STDOUT_FILENO);
        libc::dup2(messages.as_raw_fd(), libc::STDERR_FILENO);
    }
    Ok(())
}

/// Whether there is something to read, or a connection to accept, within `limit`.
pub fn is_ready(source: &impl AsRawFd, limit: Duration) -> bool {
    let mut watched = libc::pollfd { fd: source.as_raw_fd(), events: libc::POLLIN, revents: 0 };
    // SAFETY: the one entry outlives the call.
    unsafe { libc::poll(&mut watched, 1, limit.as_millis() as libc::c_int) > 0 }
}

/// Call it while there is no other thread.
pub fn clear_environment() {
    // SAFETY: there is no other thread.
    unsafe { libc::clearenv() };
}
