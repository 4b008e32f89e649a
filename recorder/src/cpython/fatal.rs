//! Describes a fatal signal, and then lets it take its course.
//!
//! A process that has crashed cannot be trusted to allocate or to read its objects. So a copy of
//! it does the work, and may hang or crash in turn without changing how the original ends.

use std::ffi::{c_int, c_void};
use std::mem::zeroed;
use std::os::fd::AsRawFd;
use std::ptr::{null, null_mut};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use pyo3::ffi;
use ttd_format::meta::{Scene, UnrecordedCall};
use ttd_ring::LastWords;

use super::builtin::if_attached;
use super::symbols::{find, symbols};
use super::{Mark, Thread};
use crate::recorder::session;

const SIGNALS: [c_int; 5] =
    [libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGFPE, libc::SIGABRT];
const HANDLER_STACK: usize = 64 << 10;
/// The handler may find itself on a small stack, such as `faulthandler`'s.
const WORK_STACK: usize = 1 << 20;
const PATIENCE_SECONDS: u32 = 3;
const MAX_FRAMES: usize = 128;

type NextThread = unsafe extern "C" fn(usize) -> usize;

struct Handlers {
    previous: [libc::sigaction; SIGNALS.len()],
    stacks: usize,
    this_thread: unsafe extern "C" fn() -> usize,
    next_thread: NextThread,
    first_thread: NextThread,
    interpreter: usize,
}

static HANDLERS: OnceLock<Handlers> = OnceLock::new();

/// `signal.getsignal` answers from a table that was filled before this.
pub fn watch() -> Option<()> {
    // SAFETY: the symbols have these signatures, each pointer is null or outlives its call, and
    // the stacks are never unmapped.
    unsafe {
        let access = libc::PROT_READ | libc::PROT_WRITE;
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
        let stacks = libc::mmap(null_mut(), WORK_STACK + HANDLER_STACK, access, flags, -1, 0);
        let watch = Handlers {
            previous: SIGNALS.map(|signal| {
                let mut previous = zeroed();
                libc::sigaction(signal, null(), &mut previous);
                previous
            }),
            stacks: (stacks != libc::MAP_FAILED).then_some(stacks as usize)?,
            this_thread: find(&[c"PyGILState_GetThisThreadState"]).ok()?,
            next_thread: find(&[c"PyThreadState_Next"]).ok()?,
            first_thread: find(&[c"PyInterpreterState_ThreadHead"]).ok()?,
            interpreter: ffi::PyInterpreterState_Get() as usize,
        };
        let watch = HANDLERS.get_or_init(|| watch);
        // Its first call loads the unwinder.
        libc::backtrace([null_mut()].as_mut_ptr(), 1);
        let mut stack: libc::stack_t = zeroed();
        libc::sigaltstack(null(), &mut stack);
        if stack.ss_flags == libc::SS_DISABLE {
            stack = libc::stack_t {
                ss_sp: stacks.add(WORK_STACK),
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
            if previous.sa_sigaction != libc::SIG_IGN {
                libc::sigaction(signal, &action, null_mut());
            }
        }
    }
    Some(())
}

extern "C" fn handle(signal: c_int, details: &libc::siginfo_t, context: &libc::ucontext_t) {
    static IS_DYING: AtomicBool = AtomicBool::new(false);
    let Some((watch, index)) = HANDLERS.get().zip(SIGNALS.iter().position(|&own| own == signal))
    else {
        return;
    };
    // SAFETY: these are all system calls. The copy has the work stack to itself and never returns.
    unsafe {
        if !IS_DYING.swap(true, Ordering::SeqCst) {
            let pid = std::process::id();
            // Unlike `fork`, this runs no handlers and sends no SIGCHLD.
            match libc::syscall(libc::SYS_clone, 0usize, 0usize, 0usize, 0usize, 0usize) {
                0 => {
                    let at = context.uc_mcontext.gregs[libc::REG_RIP as usize] as *mut c_void;
                    psm::on_stack(watch.stacks as *mut u8, WORK_STACK, || {
                        watch.describe(pid, signal, at)
                    });
                    libc::_exit(0);
                }
                copy @ 1.. => drop(libc::waitpid(copy as _, null_mut(), libc::__WALL)),
                _ => {}
            }
        }
        libc::sigaction(signal, &watch.previous[index], null_mut());
        // An instruction that faulted does so again.
        if details.si_code <= 0 {
            libc::raise(signal);
        }
    }
}

impl Handlers {
    /// Runs in the copy. `at` is the instruction that the signal interrupted.
    fn describe(&self, pid: u32, signal: c_int, at: *mut c_void) -> Option<()> {
        // SAFETY: no other thread runs here, and a crash or a deadlock ends only this copy.
        unsafe {
            libc::prctl(libc::PR_SET_DUMPABLE, 0);
            libc::close(libc::STDERR_FILENO);
            let mut unblocked = zeroed();
            for ending in SIGNALS.into_iter().chain([libc::SIGALRM]) {
                libc::signal(ending, libc::SIG_DFL);
                libc::sigaddset(&mut unblocked, ending);
            }
            libc::sigprocmask(libc::SIG_UNBLOCK, &unblocked, null_mut());
            libc::alarm(PATIENCE_SECONDS);

            let words = LastWords::begin(&session()?.path, pid, signal).ok()?;
            let mut frames = [null_mut(); MAX_FRAMES];
            let count = libc::backtrace(frames.as_mut_ptr(), MAX_FRAMES as c_int) as usize;
            let first = frames[..count].iter().position(|&frame| frame == at).unwrap_or(count);
            libc::backtrace_symbols_fd(
                frames[first..].as_ptr(),
                (count - first) as c_int,
                words.0.as_raw_fd(),
            );

            let own = Some((self.this_thread)()).filter(|&own| own != 0)?;
            let thread = std::mem::transmute::<usize, Thread>(own);
            let holds_lock =
                std::mem::transmute::<Thread, usize>((symbols().current_thread)()) == own;
            if holds_lock {
                if_attached(|recorder| recorder.pass_silent_lines(thread.frame()));
            }
            words.end(&scene(thread)).ok()?;

            // In the original, another thread that can take the GIL may still be writing the log.
            if !holds_lock {
                let is_alone =
                    (self.first_thread)(self.interpreter) == own && (self.next_thread)(own) == 0;
                is_alone.then(|| ffi::PyGILState_Ensure())?;
            }
        }
        if_attached(|recorder| {
            recorder.sweep();
            recorder.heap.log.producer().publish();
        })
    }
}

fn scene(thread: Thread) -> Scene {
    let frames = thread.frame().and_callers().take(MAX_FRAMES);
    let calls =
        frames.take_while(|frame| !matches!(frame.code().mark(), Mark::Copy(_))).map(|frame| {
            let code = frame.code();
            UnrecordedCall {
                file: code.filename().string(),
                function: code.qualname().string(),
                line: code.line_of(frame.instruction()).try_into().ok(),
            }
        });
    let step = if_attached(|recorder| recorder.latest_step_of(thread.number())).flatten();
    Scene { step, calls: calls.collect() }
}
