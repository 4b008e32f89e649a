//! All that recording asks of the operating system, which is Linux.

pub mod daemon;
mod group_listener;
mod inherited;
mod private_directory;
mod program;
mod signal_set;

use std::fs::{self, File};
use std::io;
use std::os::fd::AsRawFd;
pub use std::os::unix::fs::symlink;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{self, ExitStatus};

pub use private_directory::PrivateDirectory;
pub use program::Signals;
use rustix::process::{DumpableBehavior, set_dumpable_behavior};
use ttd_format::trace::Exit;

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

/// Whether `path` names this very file.
pub fn is_at(file: &File, path: &Path) -> bool {
    let identity = |file: fs::Metadata| (file.dev(), file.ino());
    let named = path.symlink_metadata().map(identity);
    named.is_ok_and(|named| file.metadata().map(identity).is_ok_and(|own| own == named))
}

/// Removes an open file, to wherever it has been moved.
pub fn remove_wherever(file: &File) {
    let path = fs::read_link(format!("/proc/self/fd/{}", file.as_raw_fd()));
    path.iter().filter(|path| is_at(file, path)).for_each(|path| _ = fs::remove_file(path));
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
