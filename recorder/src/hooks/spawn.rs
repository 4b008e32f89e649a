//! Stands in for the C library where the interpreter starts programs and waits for them.
//!
//! The session is added to a child's environment only here, so the program never sees it. The
//! stand-ins run without the GIL. `subprocess` reaches `execve` in a child of `vfork`, which must
//! not allocate, so the environment for that is made before.

use std::cell::Cell;
use std::ffi::{CStr, CString, c_char, c_int};

use std::mem::DropGuard;
use std::sync::Arc;

use libc::{pid_t, posix_spawn_file_actions_t, posix_spawnattr_t};
use ttd_ring::Report;

use super::replace::builtin::{Builtin, DivertedCall};
use crate::cpython::{Obj, known};
use crate::runtime::{Session, session};
use crate::select::children::{self, Launch, VARIABLE};
use crate::sys::got;
use crate::sys::spawn::{OwnedStrings, Strings};

/// Where `_posixsubprocess.fork_exec` takes the child's variables, or `None` for the parent's.
const VARIABLES_ARGUMENT: usize = 5;

static FORK_EXEC: Builtin = Builtin::new();

/// What a call of `fork_exec` has made for its child.
#[derive(Clone, Copy)]
struct Prepared {
    parent: u32,
    /// The environment that leads into the session, or null if there is none to lead into.
    environment: *const OwnedStrings,
}

thread_local! {
    /// Set for the length of that call. A child of `vfork` shares it with the calling thread.
    static PREPARED: Cell<Option<Prepared>> = const { Cell::new(None) };
}

/// Takes over the calls of the loaded object that holds this address.
pub fn watch(within: usize) {
    // SAFETY: each has the signature of the function that it is named for, and calls that.
    unsafe {
        got::redirect(
            within,
            &[
                (c"execv", execv as _),
                (c"execve", execve as _),
                (c"fexecve", fexecve as _),
                (c"posix_spawn", posix_spawn::<false> as _),
                (c"posix_spawnp", posix_spawn::<true> as _),
                (c"system", system as _),
                (c"wait", wait as _),
                (c"waitpid", waitpid as _),
                (c"wait3", wait3 as _),
                (c"wait4", wait4 as _),
            ],
        )
    };
}

pub fn watch_fork_exec(function: Obj) {
    FORK_EXEC.install(function, fork_exec);
}

/// A child of `fork` can allocate, and its `preexec_fn` may change the environment.
pub fn after_fork() {
    PREPARED.set(None);
}

/// It leaves the recorder alone, so any interpreter may call it.
extern "C" fn fork_exec(receiver: Obj, a: usize, b: usize, c: usize, d: usize) -> Obj {
    let call = DivertedCall { builtin: &FORK_EXEC, receiver, words: [a, b, c, d] };
    let environment = call.arguments().get(VARIABLES_ARGUMENT).and_then(environment_from);
    let prepared = Prepared {
        parent: std::process::id(),
        environment: environment.as_ref().map_or(std::ptr::null(), std::ptr::from_ref),
    };
    let _restore = DropGuard::new(PREPARED.replace(Some(prepared)), |outer| PREPARED.set(outer));
    call.proceed()
}

/// The environment that leads into the session, from `None` or a list or tuple of `bytes`.
fn environment_from(variables: &Obj) -> Option<OwnedStrings> {
    let (session, known) = (open_session()?, known());
    let items = match variables.class() {
        // SAFETY: the program changes its environment only with the GIL, which is held.
        _ if *variables == known.none => {
            return children::environment(&session.path, unsafe { Strings::own_environment() });
        }
        class if class == known.list => variables.list(),
        class if class == known.tuple => variables.tuple(),
        _ => return None,
    };
    items.iter().all(|item| item.class().inherits(known.bytes)).then_some(())?;
    children::environment(&session.path, OwnedStrings::new(items.iter().map(Obj::bytes))?.strings())
}

fn open_session() -> Option<Arc<Session>> {
    session().filter(|session| session.reporter.is_session_open())
}

/// Gives `start` the environment that the launch is to have.
fn with_environment(launch: Launch<'_>, start: impl FnOnce(Strings<'_>) -> c_int) -> c_int {
    let made;
    let changed = match PREPARED.get().filter(|prepared| prepared.parent != std::process::id()) {
        // SAFETY: this is a child of `vfork`, and the call that owns the environment waits.
        Some(prepared) => {
            unsafe { prepared.environment.as_ref() }.filter(|_| launch.leads_to_python())
        }
        None => {
            let session = open_session().filter(|_| launch.leads_to_python());
            made =
                session.and_then(|session| children::environment(&session.path, launch.variables));
            made.as_ref()
        }
    };
    start(changed.map_or(launch.variables, OwnedStrings::strings))
}

unsafe extern "C" fn execv(path: *const c_char, arguments: Strings<'_>) -> c_int {
    // SAFETY: the C library's own `execv` needs the environment to stay as it is too.
    unsafe { execve(path, arguments, Strings::own_environment()) }
}

unsafe extern "C" fn execve(
    path: *const c_char,
    arguments: Strings<'_>,
    variables: Strings<'_>,
) -> c_int {
    // SAFETY: the caller's C string and arguments, with an environment that outlives the call.
    unsafe {
        let launch = Launch { program: CStr::from_ptr(path).to_bytes(), arguments, variables };
        with_environment(launch, |variables| {
            libc::execve(path, arguments.as_ptr(), variables.as_ptr())
        })
    }
}

extern "C" fn fexecve(file: c_int, arguments: Strings<'_>, variables: Strings<'_>) -> c_int {
    let program = format!("/proc/self/fd/{file}");
    with_environment(Launch { program: program.as_bytes(), arguments, variables }, |variables| {
        // SAFETY: the caller's arguments, with an environment that outlives the call.
        unsafe { libc::fexecve(file, arguments.as_ptr(), variables.as_ptr()) }
    })
}

unsafe extern "C" fn posix_spawn<const SEARCHES: bool>(
    pid: *mut pid_t,
    path: *const c_char,
    actions: *const posix_spawn_file_actions_t,
    attributes: *const posix_spawnattr_t,
    arguments: Strings<'_>,
    variables: Strings<'_>,
) -> c_int {
    let spawn = if SEARCHES { libc::posix_spawnp } else { libc::posix_spawn };
    // SAFETY: the caller's C string and arguments, with an environment that outlives the call.
    unsafe {
        let launch = Launch { program: CStr::from_ptr(path).to_bytes(), arguments, variables };
        with_environment(launch, |variables| {
            spawn(
                pid,
                path,
                actions,
                attributes,
                arguments.as_ptr().cast(),
                variables.as_ptr().cast(),
            )
        })
    }
}

unsafe extern "C" fn system(command: *const c_char) -> c_int {
    // SAFETY: the caller's C string. The C library's own `system` reads the environment too.
    let (text, variables) =
        unsafe { (CStr::from_ptr(command).to_bytes(), Strings::own_environment()) };
    let exporting = open_session().and_then(|session| {
        let arguments = OwnedStrings::new([b"sh", b"-c", text])?;
        let launch = Launch { program: b"/bin/sh", arguments: arguments.strings(), variables };
        let value =
            launch.leads_to_python().then(|| children::search_path(&session.path, variables))?;
        let value = shlex::bytes::try_quote(&value).ok()?;
        CString::new([b"export ", VARIABLE, &value, b"; ", text].concat()).ok()
    });
    // SAFETY: either is a C string.
    unsafe { libc::system(exporting.as_deref().map_or(command, CStr::as_ptr)) }
}

extern "C" fn wait(status: *mut c_int) -> pid_t {
    waitpid(-1, status, 0)
}

extern "C" fn waitpid(pid: pid_t, status: *mut c_int, options: c_int) -> pid_t {
    wait4(pid, status, options, std::ptr::null_mut())
}

extern "C" fn wait3(status: *mut c_int, options: c_int, usage: *mut libc::rusage) -> pid_t {
    wait4(-1, status, options, usage)
}

extern "C" fn wait4(
    pid: pid_t,
    status: *mut c_int,
    options: c_int,
    usage: *mut libc::rusage,
) -> pid_t {
    // SAFETY: the caller's arguments. A status is there once a child is reported.
    let (child, status) = unsafe {
        let child = libc::wait4(pid, status, options, usage);
        (child, (child > 0 && !status.is_null()).then(|| *status))
    };
    let status = status.filter(|&status| libc::WIFEXITED(status) || libc::WIFSIGNALED(status));
    if let Some((status, session)) = status.zip(session()) {
        session.reporter.send(Report::Reaped { pid: child as u32, status: status as u16 });
    }
    child
}
