//! All that recording asks of the operating system, which is Linux.

pub mod daemon;
mod group_listener;
mod inherited;
mod program;
mod signal_set;

use std::fs::{File, Permissions};
use std::io;
pub use std::os::unix::fs::symlink;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{self, ExitStatus};

pub use program::Signals;
use rustix::process::{DumpableBehavior, set_dumpable_behavior};
use tempfile::TempDir;
use ttd_format::trace::Exit;

/// With less shared memory free than this, as in a container, the program may need it all.
const AMPLE_SHARED_MEMORY: u64 = 512 << 20;

/// Makes a directory for its owner alone, in memory if there is room.
pub fn private_directory() -> io::Result<TempDir> {
    let mut builder = tempfile::Builder::new();
    builder.prefix("ttd-").permissions(Permissions::from_mode(0o700));
    let is_ample = rustix::fs::statvfs("/dev/shm")
        .is_ok_and(|space| space.f_bavail.saturating_mul(space.f_frsize) >= AMPLE_SHARED_MEMORY);
    let in_memory = is_ample.then(|| builder.tempdir_in("/dev/shm").ok()).flatten();
    in_memory.map_or_else(|| builder.tempdir(), Ok)
}

/// The collector frees a few megabytes of chunks in each round. glibc would hand them back to the
/// kernel, and fault them in again for the next.
pub fn keep_freed_memory() {
    #[cfg(target_env = "gnu")]
    // SAFETY: neither call takes a pointer.
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, 4 << 20);
        libc::mallopt(libc::M_TRIM_THRESHOLD, 16 << 20);
    }
}

pub fn create_private(path: &Path) -> io::Result<File> {
    File::options().read(true).write(true).create_new(true).mode(0o600).open(path)
}

/// `Command::env` would sort the program's environment. Call it before starting any thread.
pub fn set_variable(name: &str, value: &std::ffi::OsStr) {
    // SAFETY: there is no other thread.
    unsafe { std::env::set_var(name, value) };
}

/// From the status that `wait` gives.
pub fn exit_of_raw(status: u16) -> Exit {
    exit_of(ExitStatus::from_raw(status.into()))
}

pub fn is_executable(path: &Path) -> bool {
    path.metadata().is_ok_and(|file| file.is_file() && file.mode() & 0o111 != 0)
}

pub fn is_unlinked(file: &File) -> bool {
    file.metadata().is_ok_and(|file| file.nlink() == 0)
}

pub fn exit_of(status: ExitStatus) -> Exit {
    status.signal().map_or_else(|| Exit::Status(status.code().unwrap_or(1)), Exit::Signal)
}

/// Ends this process with the same status or signal.
pub fn end_as(status: ExitStatus) -> ! {
    match exit_of(status) {
        Exit::Signal(signal) => {
            // A core dump would overwrite the program's.
            let _ = set_dumpable_behavior(DumpableBehavior::NotDumpable);
            // SAFETY: it sets no handler.
            unsafe { libc::signal(signal, libc::SIG_DFL) };
            signal_set::suffer(signal);
            // Only the first process of a container survives its own signal.
            process::exit(128 + signal)
        }
        _ => process::exit(status.code().unwrap_or(1)),
    }
}
