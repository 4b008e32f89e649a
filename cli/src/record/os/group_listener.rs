//! Tells a signal sent to the process group from one sent to ttd alone.
//!
//! The two look the same to their receiver, yet the program has had the first already. So a small
//! process sits in the group with all signals blocked, and says which it got too. Linux signals
//! a group's newest members first, so the listener always has a signal before ttd does.

use std::ffi::c_char;
use std::io::{self, Read, Write};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::{env, fs};

use libc::c_int;
use rustix::process::{Pid, WaitOptions, waitpid};

use super::signal_set;

unsafe extern "C" {
    /// `argv[0]`, which the other arguments follow in memory.
    static program_invocation_name: *mut c_char;
}

pub struct GroupListener {
    pid: Pid,
    line: UnixStream,
}

impl GroupListener {
    /// Call it with all signals blocked, and no other thread.
    pub fn start(session: &Path) -> io::Result<Self> {
        let (line, far_end) = UnixStream::pair()?;
        let command_line = env::args_os().map(|argument| argument.len() + 1).sum();
        // SAFETY: there is no other thread, and the child never returns.
        let forked = unsafe { libc::fork() };
        if forked < 0 {
            return Err(io::Error::last_os_error());
        }
        let Some(pid) = Pid::from_raw(forked) else {
            drop(line);
            serve(far_end, command_line, session)
        };
        Ok(Self { pid, line })
    }

    /// Whether the listener had this signal, which it then forgets.
    pub fn saw(&mut self, signal: c_int) -> bool {
        if let Ok(Some(_)) = waitpid(Some(self.pid), WaitOptions::NOHANG | WaitOptions::UNTRACED) {
            // The group was stopped, and ttd alone was continued.
            signal_set::send(self.pid, libc::SIGCONT);
            self.ask(libc::SIGCONT);
            if signal == libc::SIGCONT {
                return false;
            }
        }
        self.ask(signal)
    }

    fn ask(&mut self, signal: c_int) -> bool {
        let mut answer = [0];
        let asked = self.line.write_all(&[signal as u8]);
        asked.and_then(|()| self.line.read_exact(&mut answer)).is_ok() && answer == [1]
    }
}

/// The line closes only if ttd is killed, which leaves the listener to clear up.
fn serve(mut line: UnixStream, command_line: usize, session: &Path) -> ! {
    // Under ttd's name, `pkill ttd` would look like a signal to the group.
    let _ = rustix::thread::set_name(c"group-listener");
    // SAFETY: the arguments take `command_line` bytes, and this process never reads them or
    // stderr again.
    unsafe {
        program_invocation_name.write_bytes(0, command_line);
        libc::close(libc::STDERR_FILENO);
    }
    let mut signal = [0];
    while line.read_exact(&mut signal).is_ok()
        && line.write_all(&[signal_set::take(signal[0].into()).into()]).is_ok()
    {}
    let _ = fs::remove_dir_all(session);
    // SAFETY: it skips the destructors and exit handlers, which are ttd's.
    unsafe { libc::_exit(0) }
}

impl Drop for GroupListener {
    fn drop(&mut self) {
        // The first wait shows that the pid is still ours.
        if let Ok(None) = waitpid(Some(self.pid), WaitOptions::NOHANG) {
            signal_set::send(self.pid, libc::SIGKILL);
            let _ = waitpid(Some(self.pid), WaitOptions::empty());
        }
    }
}
