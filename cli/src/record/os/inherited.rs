//! What ttd inherited, which is the program's to inherit in turn.

use std::fs::{self, File};
use std::os::fd::AsRawFd;
use std::sync::OnceLock;
use std::{mem, ptr};

use libc::c_int;

/// Rust's runtime ignores the first, and ttd needs the second.
const CHANGED_SIGNALS: [c_int; 2] = [libc::SIGPIPE, libc::SIGCHLD];

/// The state that changes before or in `main`.
#[derive(Clone, Copy)]
pub struct Inherited {
    handlers: [libc::sighandler_t; 2],
    /// Rust's runtime opens `/dev/null` in place of a closed standard stream.
    closed_streams: [bool; 3],
}

static AT_START: OnceLock<Inherited> = OnceLock::new();

#[used]
#[unsafe(link_section = ".init_array")]
static BEFORE_RUNTIME: extern "C" fn() = {
    extern "C" fn capture() {
        Inherited::at_start();
    }
    capture
};

impl Inherited {
    pub fn at_start() -> Self {
        // SAFETY: the calls only ask, and the action is plain data that outlives them.
        *AT_START.get_or_init(|| unsafe {
            Self {
                handlers: CHANGED_SIGNALS.map(|signal| {
                    let mut action: libc::sigaction = mem::zeroed();
                    libc::sigaction(signal, ptr::null(), &mut action);
                    action.sa_sigaction
                }),
                closed_streams: [0, 1, 2].map(|stream| libc::fcntl(stream, libc::F_GETFD) < 0),
            }
        })
    }

    /// # Safety
    /// Call it only between `fork` and `exec`, as it closes descriptors.
    pub unsafe fn restore(&self) {
        for (signal, handler) in CHANGED_SIGNALS.into_iter().zip(self.handlers) {
            // SAFETY: an inherited handler is "default" or "ignore".
            unsafe { libc::signal(signal, handler) };
        }
        for (stream, _) in (0..).zip(self.closed_streams).filter(|&(_, closed)| closed) {
            // SAFETY: the caller is about to `exec`.
            unsafe { libc::close(stream) };
        }
    }
}

/// Lets go of every inherited descriptor but stderr, so that a pipe closes when the program
/// closes it.
pub fn release_descriptors() {
    let Ok(null) = File::options().read(true).write(true).open("/dev/null") else { return };
    let entries = fs::read_dir("/proc/self/fd").into_iter().flatten().flatten();
    for descriptor in entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()) {
        // SAFETY: all that ttd opens is close-on-exec, so nothing owns the others; and their
        // numbers stay taken.
        unsafe {
            if descriptor != libc::STDERR_FILENO && libc::fcntl(descriptor, libc::F_GETFD) == 0 {
                libc::dup2(null.as_raw_fd(), descriptor);
            }
        }
    }
}
