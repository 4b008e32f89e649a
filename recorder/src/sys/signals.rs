//! Has a fatal signal described, and then lets it take its course.
//!
//! A process that has crashed cannot be trusted to allocate or to read its objects. So a copy of
//! it does the work, and may hang or crash in turn without changing how the original ends.

use std::ffi::{c_int, c_void};
use std::mem::zeroed;
use std::os::fd::{AsRawFd, BorrowedFd};
use std::ptr::{null, null_mut};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use rustix::process::{DumpableBehavior, Pid, WaitOptions, set_dumpable_behavior, waitpid};

use super::memory::map_stack;

const SIGNALS: [c_int; 5] =
    [libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGFPE, libc::SIGABRT];
const HANDLER_STACK: usize = 64 << 10;
/// The handler may find itself on a small stack, such as `faulthandler`'s.
const WORK_STACK: usize = 1 << 20;
const PATIENCE_SECONDS: u32 = 3;
const MAX_FRAMES: usize = 128;

/// A fatal signal, as the copy of the process is told of it.
pub struct Crash {
    /// The original's.
    pub pid: u32,
    pub signal: c_int,
    /// The instruction that the signal interrupted.
    at: *mut c_void,
}

impl Crash {
    /// Writes a line for each machine frame, from the one that was interrupted.
    pub fn write_backtrace(&self, file: BorrowedFd<'_>) {
        let mut frames = [null_mut(); MAX_FRAMES];
        // SAFETY: the buffer has room for that many frames.
        let count = unsafe { libc::backtrace(frames.as_mut_ptr(), MAX_FRAMES as c_int) } as usize;
        let first = frames[..count].iter().position(|&frame| frame == self.at).unwrap_or(count);
        let frames = &frames[first..count];
        // SAFETY: the pointer and the count are those of one slice.
        unsafe {
            libc::backtrace_symbols_fd(frames.as_ptr(), frames.len() as c_int, file.as_raw_fd())
        };
    }
}

struct Watch {
    previous: [libc::sigaction; SIGNALS.len()],
    work_stack: usize,
    describe: fn(&Crash),
}

static WATCH: OnceLock<Watch> = OnceLock::new();

/// From now on a fatal signal runs `describe` in a copy of the process that has no other thread.
///
/// The copy writes to the log, so the original must not live on. A signal that already has a
/// handler is left to it, unless `is_fatal` says that it ends the process.
pub fn watch(
    describe: fn(&Crash),
    is_fatal: impl Fn(c_int, &libc::sigaction) -> bool,
) -> Option<()> {
    let stacks = map_stack(WORK_STACK + HANDLER_STACK).ok()?;
    // SAFETY: all zeros is a valid value of these structs, each pointer is null or outlives its
    // call, and the stacks are never unmapped.
    unsafe {
        let previous = SIGNALS.map(|signal| {
            let mut previous = zeroed();
            libc::sigaction(signal, null(), &mut previous);
            previous
        });
        let watch = WATCH.get_or_init(|| Watch { previous, work_stack: stacks as usize, describe });
        // Its first call loads the unwinder.
        libc::backtrace([null_mut()].as_mut_ptr(), 1);
        let mut stack: libc::stack_t = zeroed();
        libc::sigaltstack(null(), &mut stack);
        if stack.ss_flags == libc::SS_DISABLE {
            stack = libc::stack_t {
                ss_sp: stacks.add(WORK_STACK).cast(),
                ss_flags: 0,
                ss_size: HANDLER_STACK,
            };
            libc::sigaltstack(&stack, null_mut());
        }
        let mut action: libc::sigaction = zeroed();
        action.sa_sigaction = handle as *const () as usize;
        action.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK;
        libc::sigfillset(&mut action.sa_mask);
        for (signal, previous) in SIGNALS.into_iter().zip(&watch.previous) {
            if previous.sa_sigaction == libc::SIG_DFL || is_fatal(signal, previous) {
                libc::sigaction(signal, &action, null_mut());
            }
        }
    }
    Some(())
}

extern "C" fn handle(signal: c_int, details: &libc::siginfo_t, context: &libc::ucontext_t) {
    static IS_DYING: AtomicBool = AtomicBool::new(false);
    let Some((watch, index)) = WATCH.get().zip(SIGNALS.iter().position(|&own| own == signal))
    else {
        return;
    };
    // The kernel drops a signal that is sent to a container's first process.
    let is_dropped = std::process::id() == 1 && details.si_code <= 0;
    if !is_dropped && !IS_DYING.swap(true, Ordering::SeqCst) {
        let at = context.uc_mcontext.gregs[libc::REG_RIP as usize] as *mut c_void;
        watch.describe_in_copy(&Crash { pid: std::process::id(), signal, at });
    }
    // SAFETY: it puts back the action that `watch` found. Both calls are safe in a handler.
    unsafe {
        libc::sigaction(signal, &watch.previous[index], null_mut());
        // An instruction that faulted does so again.
        if details.si_code <= 0 {
            libc::raise(signal);
        }
    }
}

impl Watch {
    fn describe_in_copy(&self, crash: &Crash) {
        // SAFETY: with no flags the child shares no memory. Unlike `fork`, this runs no handlers
        // and sends no SIGCHLD.
        match unsafe { libc::syscall(libc::SYS_clone, 0usize, 0usize, 0usize, 0usize, 0usize) } {
            // SAFETY: the copy has the work stack to itself, and ends before anything can unwind
            // into the frames of the original.
            0 => unsafe {
                psm::on_stack(self.work_stack as *mut u8, WORK_STACK, || {
                    confine_copy();
                    (self.describe)(crash);
                });
                libc::_exit(0)
            },
            copy @ 1.. => {
                let _ = waitpid(
                    Pid::from_raw(copy as _),
                    WaitOptions::from_bits_retain(libc::__WALL as _),
                );
            }
            _ => {}
        }
    }
}

/// Makes the copy end quietly if it crashes or hangs.
fn confine_copy() {
    let _ = set_dumpable_behavior(DumpableBehavior::NotDumpable);
    // SAFETY: no other thread runs in the copy, and all zeros is an empty set of signals.
    unsafe {
        libc::close(libc::STDERR_FILENO);
        let mut unblocked = zeroed();
        for ending in SIGNALS.into_iter().chain([libc::SIGALRM]) {
            libc::signal(ending, libc::SIG_DFL);
            libc::sigaddset(&mut unblocked, ending);
        }
        libc::sigprocmask(libc::SIG_UNBLOCK, &unblocked, null_mut());
        libc::alarm(PATIENCE_SECONDS);
    }
}
