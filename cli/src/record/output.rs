//! Where the trace goes. It has a hidden name until it holds a step, so that a run that never
//! starts displaces nothing.

use std::fs::{self, File};
use std::io::{self, Seek};
use std::path::{self, Path, PathBuf};

use anyhow::{Error, Result, anyhow, bail};
use tempfile::TempPath;
use ttd_format::trace::{self, Halt};

use super::os;

const DEFAULT: &str = "trace.ttd";

pub struct Output {
    /// As the user knows it.
    name: PathBuf,
    /// Absolute, with symbolic links followed.
    path: PathBuf,
    keeps_earlier: bool,
    file: File,
    hidden: Option<TempPath>,
    earlier: Option<PathBuf>,
}

pub struct Saved {
    pub path: PathBuf,
    pub size: u64,
    /// Where the trace that had this path went.
    pub earlier: Option<PathBuf>,
}

impl Output {
    pub fn prepare(chosen: Option<&Path>) -> Result<Self> {
        let name = chosen.unwrap_or(Path::new(DEFAULT));
        Self::create(name, chosen.is_none()).map_err(|error| unwritable(name, error))
    }

    /// For a trace that may later be moved to `name`, which is what an error speaks of.
    pub fn prepare_instead(pending: &Path, name: &Path) -> Result<Self> {
        Self::create(pending, false).map_err(|error| unwritable(name, error))
    }

    /// Fails if a trace must not take this name.
    pub fn check(name: &Path) -> Result<()> {
        resolve(name).map(drop).map_err(|error| unwritable(name, error))
    }

    fn create(name: &Path, keeps_earlier: bool) -> Result<Self> {
        let path = resolve(name)?;
        let (file, hidden) = create_hidden(path.parent().unwrap_or(&path))?;
        // It tells a reader that the recording is under way. Some file systems have no locks.
        let _ = file.try_lock();
        Ok(Self {
            name: name.into(),
            path,
            keeps_earlier,
            file,
            hidden: Some(hidden),
            earlier: None,
        })
    }

    pub fn name(&self) -> &Path {
        &self.name
    }

    pub fn file(&self) -> io::Result<File> {
        self.file.try_clone()
    }

    /// Gives the trace its name, the first time that it is called.
    pub fn reveal(&mut self) -> Result<()> {
        let Some(hidden) = self.hidden.take() else { return Ok(()) };
        // If the program has deleted the file, `restore` brings it back at the end.
        if hidden.exists() { self.put_in_place(hidden) } else { Ok(()) }
    }

    /// Copies the trace back if the program deleted it, say by clearing a build directory.
    pub fn restore(&mut self) -> Result<()> {
        if self.hidden.is_some() || !os::is_unlinked(&self.file) {
            return Ok(());
        }
        let directory = self.path.parent().unwrap_or(&self.path);
        fs::create_dir_all(directory)?;
        let (mut copy, hidden) = create_hidden(directory)?;
        self.file.rewind()?;
        io::copy(&mut self.file, &mut copy)?;
        self.file = copy;
        self.put_in_place(hidden)
    }

    fn put_in_place(&mut self, hidden: TempPath) -> Result<()> {
        check_replaceable(&self.path)?;
        if self.keeps_earlier && self.path.exists() {
            let mut names = (1..).map(|number| self.path.with_extension(format!("{number}.ttd")));
            self.earlier = names.find(|name| name.symlink_metadata().is_err());
            self.earlier.iter().try_for_each(|aside| fs::rename(&self.path, aside))?;
        }
        Ok(hidden.persist(&self.path).map_err(|failure| failure.error)?)
    }

    /// `None` if no trace was left.
    pub fn close(self) -> Option<Saved> {
        let _ = self.file.unlock();
        let size = self.file.metadata().ok()?.len();
        let is_saved = self.hidden.is_none() && !os::is_unlinked(&self.file);
        is_saved.then_some(Saved { path: self.name, size, earlier: self.earlier })
    }
}

pub fn unwritable(name: &Path, cause: Error) -> Error {
    let failure = format!("cannot write the trace to {}", name.display());
    match lacks_room(&cause) {
        true => cause.context(failure),
        false => anyhow!("{failure}: {cause}; choose another file with -o"),
    }
}

pub fn halt_for(error: &Error) -> Halt {
    let cause = error.chain().find_map(|cause| match cause.downcast_ref() {
        Some(ttd_redact::Error::Io(cause)) => Some(cause),
        _ => cause.downcast_ref(),
    });
    cause.map_or(Halt::Error, Halt::of)
}

/// That is no mistake of the user's, so it never keeps the program from running.
pub fn lacks_room(error: &Error) -> bool {
    matches!(halt_for(error), Halt::DiskFull | Halt::FileLimit)
}

fn resolve(name: &Path) -> Result<PathBuf> {
    let path = name.canonicalize().or_else(|_| path::absolute(name))?;
    if name.as_os_str().as_encoded_bytes().ends_with(b"/") {
        bail!("it names a directory");
    }
    check_replaceable(&path).map(|()| path)
}

fn create_hidden(directory: &Path) -> io::Result<(File, TempPath)> {
    let file = tempfile::Builder::new().prefix(".ttd-").make_in(directory, os::create_private)?;
    Ok(file.into_parts())
}

/// An empty file, such as `mktemp` leaves, holds nothing to lose.
fn check_replaceable(path: &Path) -> Result<()> {
    let metadata = match path.metadata() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
        other => other?,
    };
    if metadata.is_dir() {
        bail!("it is a directory");
    }
    if !(metadata.is_file() && metadata.len() == 0 || trace::is_trace(path)?) {
        bail!("it exists and is not a trace");
    }
    Ok(())
}
