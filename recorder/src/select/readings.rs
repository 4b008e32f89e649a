//! When a source file must be read again, and whether it can be newer than its code.

use std::fs::{self, Metadata};
use std::hash::BuildHasher;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, SystemTime};

use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use ttd_format::meta::Origin;

use crate::sys::process::program_start;

/// What was last read of a file.
struct Reading {
    /// Its inode, and when that last changed.
    stamp: (u64, SystemTime),
    hash: u64,
}

/// The sources that a recording has been sent, by their names in the trace.
#[derive(Default)]
pub struct Readings {
    files: FxHashMap<String, Reading>,
    typed: FxHashSet<String>,
}

/// Unlike the time of modification, no tool can set it back.
fn changed_at(file: &Metadata) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::new(file.ctime().max(0) as u64, file.ctime_nsec() as u32)
}

impl Readings {
    /// Whether this is the first code of a source that has no file.
    pub fn is_new(&mut self, name: &str) -> bool {
        self.typed.insert(name.into())
    }

    /// The file's bytes, unless they have been sent. `cache` gives the path of its `.pyc`.
    pub fn news(
        &mut self,
        name: &str,
        path: &Path,
        is_starting: bool,
        cache: impl FnOnce() -> Option<String>,
    ) -> Option<(Vec<u8>, Origin)> {
        let file = path.metadata().ok()?;
        let stamp = (file.ino(), changed_at(&file));
        let is_recent = stamp.1 > program_start();
        let known = self.files.get(name);
        // Two writes in one tick of the kernel's clock get the same time.
        if known.is_some_and(|known| known.stamp == stamp) && !(is_recent && is_starting) {
            return None;
        }
        let bytes = fs::read(path).ok()?;
        let hash = FxBuildHasher.hash_one(&bytes);
        let earlier = self.files.insert(name.into(), Reading { stamp, hash });
        if earlier.is_some_and(|earlier| earlier.hash == hash) {
            return None;
        }
        // Python takes a `.pyc` for current if the size and the whole seconds agree.
        let cached_at = cache().and_then(|cache| fs::metadata(cache).ok()?.modified().ok());
        let may_be_stale = cached_at.zip(file.modified().ok()).is_some_and(|(it, own)| it < own);
        let is_settled = !is_recent && !may_be_stale;
        Some((bytes, if is_settled { Origin::SettledFile } else { Origin::RecentFile }))
    }
}
