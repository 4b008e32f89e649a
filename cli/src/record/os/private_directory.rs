//! Directories for their owner alone, in memory if there is room.
//!
//! A process's ring lies in one until the collector takes it, and holds the environment. So each
//! run clears away the directories of collectors that were killed.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;
use std::sync::Once;

use tempfile::TempDir;

const PREFIX: &str = "ttd-";
/// A directory with this file in it is in use only while it is locked.
const MARKER: &str = "ttd-holds-a-lock";
/// With less shared memory free than this, as in a container, the program may need it all.
const AMPLE_SHARED_MEMORY: u64 = 512 << 20;

/// It is removed when dropped.
pub struct PrivateDirectory {
    directory: TempDir,
    _lock: File,
}

impl PrivateDirectory {
    pub fn create() -> io::Result<Self> {
        static CLEARED: Once = Once::new();
        let mut builder = tempfile::Builder::new();
        builder.prefix(PREFIX).permissions(Permissions::from_mode(0o700));
        let is_ample = rustix::fs::statvfs("/dev/shm").is_ok_and(|space| {
            space.f_bavail.saturating_mul(space.f_frsize) >= AMPLE_SHARED_MEMORY
        });
        let in_memory = is_ample.then(|| builder.tempdir_in("/dev/shm").ok()).flatten();
        let directory = in_memory.map_or_else(|| builder.tempdir(), Ok)?;
        let lock = File::open(directory.path())?;
        if lock.try_lock().is_ok() {
            File::create(directory.path().join(MARKER))?;
        }
        CLEARED.call_once(|| directory.path().parent().into_iter().for_each(remove_abandoned));
        Ok(Self { directory, _lock: lock })
    }

    pub fn path(&self) -> &Path {
        self.directory.path()
    }
}

fn remove_abandoned(parent: &Path) {
    let user = rustix::process::geteuid().as_raw();
    for entry in fs::read_dir(parent).into_iter().flatten().flatten() {
        let is_abandoned = entry.file_name().as_encoded_bytes().starts_with(PREFIX.as_bytes())
            && entry.metadata().is_ok_and(|it| it.is_dir() && it.uid() == user)
            && entry.path().join(MARKER).exists()
            && File::open(entry.path()).is_ok_and(|directory| directory.try_lock().is_ok());
        if is_abandoned {
            let _ = fs::remove_dir_all(entry.path());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_marked_directory_that_nobody_holds_is_removed() {
        let parent = tempfile::tempdir().unwrap();
        let [abandoned, held, users_own] = ["ttd-a", "ttd-b", "ttd-traces"].map(|name| {
            let directory = parent.path().join(name);
            fs::create_dir(&directory).map(|()| directory).unwrap()
        });
        for directory in [&abandoned, &held] {
            fs::write(directory.join(MARKER), "").unwrap();
        }
        let lock = File::open(&held).unwrap();
        lock.lock().unwrap();
        remove_abandoned(parent.path());
        assert_eq!([abandoned, held, users_own].map(|it| it.exists()), [false, true, true]);
    }
}
