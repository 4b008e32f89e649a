//! Sets of signals. All of it is safe to call between `fork` and `exec`.

use std::{mem, ptr};

use libc::c_int;
use rustix::process::Pid;

#[derive(Clone, Copy)]
pub struct SignalSet(libc::sigset_t);

impl SignalSet {
    pub fn all() -> Self {
        // SAFETY: a set is plain data, which the call fills in.
        unsafe {
            let mut set = mem::zeroed();
            libc::sigfillset(&mut set);
            Self(set)
        }
    }

    pub fn of(signal: c_int) -> Self {
        // SAFETY: a set is plain data, which the calls fill in.
        unsafe {
            let mut set = mem::zeroed();
            libc::sigemptyset(&mut set);
            libc::sigaddset(&mut set, signal);
            Self(set)
        }
    }

    /// Applies the set to this thread's mask, and returns the old mask.
    pub fn mask(&self, how: c_int) -> Self {
        let mut old = *self;
        // SAFETY: both sets outlive the call.
        unsafe { libc::pthread_sigmask(how, &self.0, &mut old.0) };
        old
    }

    /// Waits for one of these blocked signals. `None` if the wait was interrupted.
    pub fn wait(&self) -> Option<libc::siginfo_t> {
        // SAFETY: the information is plain data, and both pointers outlive the call.
        unsafe {
            let mut information = mem::zeroed();
            (libc::sigwaitinfo(&self.0, &mut information) > 0).then_some(information)
        }
    }
}

/// Takes a blocked signal if it is pending.
pub fn take(signal: c_int) -> bool {
    let at_once = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the pointers outlive the call, and the null one is optional.
    unsafe { libc::sigtimedwait(&SignalSet::of(signal).0, ptr::null_mut(), &at_once) == signal }
}

pub fn is_pending(signal: c_int) -> bool {
    let mut pending = SignalSet::of(signal);
    // SAFETY: the set outlives the calls.
    unsafe { libc::sigpending(&mut pending.0) == 0 && libc::sigismember(&pending.0, signal) == 1 }
}

/// Any signal, the real-time ones included, which rustix has no names for.
pub fn send(pid: Pid, signal: c_int) {
    // SAFETY: the call takes no pointer.
    unsafe { libc::kill(pid.as_raw_pid(), signal) };
}

/// Lets a blocked signal have its effect on this process, once.
pub fn suffer(signal: c_int) {
    // SAFETY: the call takes no pointer.
    unsafe { libc::raise(signal) };
    SignalSet::of(signal).mask(libc::SIG_UNBLOCK).mask(libc::SIG_SETMASK);
}
