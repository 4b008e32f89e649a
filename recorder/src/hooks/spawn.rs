//! Stands in for the C library where the interpreter starts programs and waits for them.
//!
//! The session is added to a child's environment only here, so the program never sees it. These
//! functions run without the GIL, some after `fork` or `vfork`, where glibc can still allocate.

use std::cell::Cell;
use std::ffi::{CStr, CString, c_char, c_int};

use libc::{pid_t, posix_spawn_file_actions_t, posix_spawnattr_t};
use ttd_ring::Report;

use crate::runtime::session;
use crate::select::children::{Launch, VARIABLE};
use crate::sys::got;

type Strings = *const *const c_char;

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

fn text<'a>(string: *const c_char) -> &'a [u8] {
    // SAFETY: the interpreter passed it as a C string, which lasts for the call.
    unsafe { CStr::from_ptr(string) }.to_bytes()
}

fn texts<'a>(strings: Strings) -> Vec<&'a [u8]> {
    // SAFETY: the array ends with a null pointer.
    let at = |index| (!strings.is_null()).then(|| unsafe { *strings.add(index) });
    (0..).map_while(|index| at(index).filter(|string| !string.is_null())).map(text).collect()
}

fn own_environment() -> Strings {
    unsafe extern "C" {
        static mut environ: Strings;
    }
    // SAFETY: it is read as the C library's own `execv` would read it.
    unsafe { environ }
}

/// The environment to start a program with. It lasts until this thread's next call.
fn environment_for(program: &[u8], arguments: Strings, environment: Strings) -> Strings {
    thread_local! {
        /// After `vfork`, a successful `exec` leaves its allocations in the parent.
        static LATEST: Cell<Option<(CString, Vec<*const c_char>)>> = const { Cell::new(None) };
    }
    let changed = || {
        let variables = texts(environment);
        let value = Launch { program, arguments: &texts(arguments), variables: &variables }
            .search_path(&open_session()?.path)?;
        let entry = CString::new([VARIABLE, &value].concat()).ok()?;
        let mut pointers = Vec::from_iter(variables.iter().map(|variable| {
            if variable.starts_with(VARIABLE) { entry.as_ptr() } else { variable.as_ptr().cast() }
        }));
        if !pointers.contains(&entry.as_ptr()) {
            pointers.push(entry.as_ptr());
        }
        pointers.push(std::ptr::null());
        let array = pointers.as_ptr();
        LATEST.try_with(|latest| latest.set(Some((entry, pointers)))).ok().map(|()| array)
    };
    changed().unwrap_or(environment)
}

extern "C" fn execv(path: *const c_char, arguments: Strings) -> c_int {
    execve(path, arguments, own_environment())
}

extern "C" fn execve(path: *const c_char, arguments: Strings, environment: Strings) -> c_int {
    // SAFETY: the caller's arguments, with an environment that outlives the call.
    unsafe { libc::execve(path, arguments, environment_for(text(path), arguments, environment)) }
}

extern "C" fn fexecve(file: c_int, arguments: Strings, environment: Strings) -> c_int {
    let environment =
        environment_for(format!("/proc/self/fd/{file}").as_bytes(), arguments, environment);
    // SAFETY: as in `execve`.
    unsafe { libc::fexecve(file, arguments, environment) }
}

extern "C" fn posix_spawn<const SEARCHES: bool>(
    pid: *mut pid_t,
    path: *const c_char,
    actions: *const posix_spawn_file_actions_t,
    attributes: *const posix_spawnattr_t,
    arguments: Strings,
    environment: Strings,
) -> c_int {
    let spawn = if SEARCHES { libc::posix_spawnp } else { libc::posix_spawn };
    let environment = environment_for(text(path), arguments, environment);
    // SAFETY: as in `execve`.
    unsafe { spawn(pid, path, actions, attributes, arguments.cast(), environment.cast()) }
}

extern "C" fn system(command: *const c_char) -> c_int {
    let arguments = &[b"sh", b"-c", text(command)];
    let launch = Launch { program: b"/bin/sh", arguments, variables: &texts(own_environment()) };
    let exporting = open_session().and_then(|session| {
        let value = launch.search_path(&session.path)?;
        let value = shlex::bytes::try_quote(&value).ok()?;
        CString::new([b"export ", VARIABLE, &value, b"; ", text(command)].concat()).ok()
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

fn open_session() -> Option<std::sync::Arc<crate::runtime::Session>> {
    session().filter(|session| session.reporter.is_session_open())
}
