//! The files that hold recordings until they are redacted, and how a trace's name leads to them.
//!
//! That of `bug.ttd` is `bug.ttd.unredacted`, or `bug.ttd.unredacted-2` and so on if several
//! processes record to one name.

use std::ffi::OsStr;
use std::fs::{self, File, TryLockError};
use std::iter;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use ttd_format::trace::is_trace;

const SUFFIX: &str = "unredacted";
/// As many as Linux follows.
const MOST_LINKS: usize = 40;
/// Few programs have more processes than this recording to one name.
const USUAL_RECORDINGS: usize = 16;

/// Unlike `canonicalize`, it also follows a link to a file that is not there.
pub fn follow_links(name: &Path) -> PathBuf {
    let target = |link: &PathBuf| Some(link.parent()?.join(link.read_link().ok()?));
    iter::successors(Some(name.into()), target).take(MOST_LINKS).last().unwrap_or_default()
}

/// The names that the recordings of `trace` take, in order.
fn names(trace: &Path) -> impl Iterator<Item = PathBuf> {
    let numbered = (2..).map(|number| format!("{SUFFIX}-{number}"));
    let suffixes = iter::once(SUFFIX.into()).chain(numbered);
    suffixes.map(|suffix| trace.with_added_extension(suffix))
}

/// A name for one more recording of `trace`.
pub fn free_name(trace: &Path) -> PathBuf {
    names(trace).find(|name| name.symlink_metadata().is_err()).unwrap_or_default()
}

fn is_suffix(extension: &OsStr) -> bool {
    let rest = extension.to_str().and_then(|extension| extension.strip_prefix(SUFFIX));
    let is_number = |rest: &str| rest.strip_prefix('-').is_some_and(|it| it.parse::<u32>().is_ok());
    rest.is_some_and(|rest| rest.is_empty() || is_number(rest))
}

/// The recordings of `trace`, running or left by a collector that died.
pub fn all_of(trace: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(Path::new(".").join(trace.with_file_name("")));
    let files = entries.into_iter().flatten().flatten();
    let is_one = |file: &PathBuf| {
        file.file_stem() == trace.file_name()
            && file.extension().is_some_and(is_suffix)
            // One that cannot be read counts, so that opening it gives the reason.
            && is_trace(file).unwrap_or(true)
    };
    files.map(|entry| trace.with_file_name(entry.file_name())).filter(is_one).collect()
}

/// Whether its collector still holds its lock.
pub fn is_running(recording: &Path) -> bool {
    File::open(recording)
        .is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
}

/// The file to read for a trace's name: the newest of the trace and its recordings. One that is
/// running comes last, since it may yet be discarded in favour of the others.
pub fn file_for(name: &Path) -> PathBuf {
    // A descriptor stands for one file, whatever has been recorded since.
    if name.starts_with("/proc/self/fd") {
        return name.into();
    }
    // Reading an ordinary trace opens nothing else, not even its directory.
    let is_alone = !names(name).take(USUAL_RECORDINGS).any(|file| file.exists());
    if is_alone && name.symlink_metadata().is_ok_and(|file| !file.is_symlink()) {
        return name.into();
    }
    let trace = name.metadata().ok();
    let recordings = all_of(&follow_links(name)).into_iter().filter_map(|file| {
        let metadata = file.metadata().ok()?;
        // In a folder such as /tmp, another user's file must not stand in for the trace.
        let is_own = trace.as_ref().is_none_or(|trace| trace.uid() == metadata.uid());
        is_own.then(|| (!is_running(&file), metadata.modified().ok(), file))
    });
    let finished = trace.iter().map(|trace| (true, trace.modified().ok(), name.into()));
    let newest = recordings.chain(finished).max_by_key(|&(has_ended, time, _)| (has_ended, time));
    newest.map_or_else(|| name.into(), |(.., file)| file)
}
