//! Where a recording goes, and the names that it has on the way.
//!
//! It has a hidden name until it holds a step, so that a run that never starts displaces nothing.
//! Then it is an [`unredacted`] file, and takes the trace's name only without its secrets.

use std::fs::{self, File};
use std::io::{self, Seek};
use std::path::{self, Path, PathBuf};

use anyhow::{Error, Result, anyhow, bail};
use tempfile::NamedTempFile;
use ttd_format::trace::{self, Halt, Redaction};
use ttd_redact::FoundSecrets;

use super::{Options, os};
use crate::open::unredacted;

const DEFAULT: &str = "trace.ttd";

/// Whether a recording is sure to be wanted.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Keep {
    Always,
    /// An earlier trace stays in place until this one is known to be wanted.
    IfAsked,
}

pub struct Output {
    /// As the user knows it.
    name: PathBuf,
    /// Absolute, with symbolic links followed.
    path: PathBuf,
    keep: Keep,
    is_redacted: bool,
    keeps_earlier: bool,
    file: File,
    stage: Stage,
    earlier: Option<PathBuf>,
}

enum Stage {
    Hidden(tempfile::TempPath),
    /// It was put here, though the program may have deleted it since.
    Named(PathBuf),
    /// It was deleted while it was hidden, or could not be named.
    Nameless,
}

pub struct Saved {
    pub path: PathBuf,
    pub size: u64,
    /// Where the trace that had this path went.
    pub earlier: Option<PathBuf>,
    /// What was removed, if anything.
    pub redaction: Option<Redaction>,
    /// Why it is still an unredacted file, at `path`.
    pub failure: Option<Error>,
}

impl Output {
    pub fn prepare(options: &Options, keep: Keep) -> Result<Self> {
        let name = options.output.as_deref().unwrap_or(Path::new(DEFAULT));
        let create = || {
            let path = resolve(name)?;
            let (file, hidden) = create_hidden(&path)?.into_parts();
            Ok(Self {
                name: name.into(),
                path,
                keep,
                is_redacted: !options.no_redact,
                keeps_earlier: options.output.is_none(),
                file,
                stage: Stage::Hidden(hidden),
                earlier: None,
            })
        };
        create().map_err(|error| unwritable(name, error))
    }

    pub fn name(&self) -> &Path {
        &self.name
    }

    pub fn file(&self) -> io::Result<File> {
        self.file.try_clone()
    }

    /// Gives the recording a name that commands find, the first time that it is called.
    pub fn reveal(&mut self) -> Result<()> {
        match std::mem::replace(&mut self.stage, Stage::Nameless) {
            Stage::Hidden(hidden) if hidden.exists() => self.put_in_place(hidden)?,
            // The program has deleted the file, and `restore` brings it back at the end.
            Stage::Hidden(_) => {}
            later => self.stage = later,
        }
        Ok(())
    }

    /// Where the recording is, if it has been revealed and is still there.
    fn place(&self) -> Option<PathBuf> {
        match &self.stage {
            Stage::Named(place) if os::is_at(&self.file, place) => Some(place.clone()),
            _ => None,
        }
    }

    /// Copies the recording back if the program deleted or moved it, say with a build directory.
    pub fn restore(&mut self) -> Result<()> {
        if matches!(self.stage, Stage::Hidden(_)) || self.place().is_some() {
            return Ok(());
        }
        fs::create_dir_all(self.path.parent().unwrap_or(&self.path))?;
        let (mut copy, hidden) = create_hidden(&self.path)?.into_parts();
        self.file.rewind()?;
        io::copy(&mut self.file, &mut copy)?;
        let moved = std::mem::replace(&mut self.file, copy);
        self.put_in_place(hidden)?;
        if self.is_redacted {
            os::remove_wherever(&moved);
        }
        Ok(())
    }

    fn put_in_place(&mut self, hidden: tempfile::TempPath) -> Result<()> {
        if self.keep == Keep::Always {
            self.displace_earlier()?;
        }
        let is_final = self.keep == Keep::Always && !self.is_redacted;
        let place = if is_final { self.path.clone() } else { unredacted::free_name(&self.path) };
        hidden.persist(&place).map_err(|failure| failure.error)?;
        self.stage = Stage::Named(place);
        // After a kill, it would pass for this run's.
        if self.keep == Keep::Always && !is_final && self.path.exists() {
            fs::remove_file(&self.path)?;
        }
        Ok(())
    }

    /// Readies the trace's name to be taken. Recordings that were killed count as earlier traces.
    fn displace_earlier(&mut self) -> Result<()> {
        check_replaceable(&self.path)?;
        let mut left = unredacted::all_of(&self.path);
        left.retain(|file| !os::is_at(&self.file, file) && !unredacted::is_running(file));
        if !self.keeps_earlier {
            left.iter().for_each(|file| _ = fs::remove_file(file));
            return Ok(());
        }
        for file in left {
            let aside = self.free_aside();
            fs::rename(file, unredacted::free_name(&aside))?;
            self.earlier = Some(aside);
        }
        if self.path.exists() {
            let aside = self.free_aside();
            fs::rename(&self.path, &aside)?;
            self.earlier = Some(aside);
        }
        Ok(())
    }

    fn free_aside(&self) -> PathBuf {
        let mut names = (1..).map(|number| self.path.with_extension(format!("{number}.ttd")));
        let is_free = |name: &PathBuf| {
            name.symlink_metadata().is_err() && unredacted::all_of(name).is_empty()
        };
        names.find(is_free).unwrap_or_default()
    }

    pub fn discard(self) {
        self.place().into_iter().for_each(|place| _ = fs::remove_file(place));
    }

    /// Makes the recording a trace. `None` if nothing was left.
    pub fn close(mut self, secrets: FoundSecrets) -> Option<Saved> {
        let _ = self.file.unlock();
        let place = self.place()?;
        let (path, redaction, failure) = match self.publish(&place, secrets) {
            Ok(redaction) => (&self.path, redaction, None),
            Err(error) => (&place, None, Some(error)),
        };
        let size = path.metadata().ok()?.len();
        let path = if failure.is_none() { self.name } else { place };
        Some(Saved { path, size, earlier: self.earlier, redaction, failure })
    }

    fn publish(&mut self, place: &Path, secrets: FoundSecrets) -> Result<Option<Redaction>> {
        if place == self.path {
            return Ok(None);
        }
        let copy = secrets.copy_without(place, || create_hidden(&self.path))?;
        self.displace_earlier()?;
        let Some((copy, redaction)) = copy else {
            return Ok(fs::rename(place, &self.path).map(|()| None)?);
        };
        copy.persist(&self.path).map_err(|failure| failure.error)?;
        self.place().into_iter().try_for_each(fs::remove_file)?;
        Ok(Some(redaction).filter(|it| *it != Redaction::Finished(Default::default())))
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
    if name.as_os_str().as_encoded_bytes().ends_with(b"/") {
        bail!("it names a directory");
    }
    check_replaceable(name)?;
    let path = path::absolute(unredacted::follow_links(name))?;
    // Its name may be too long for a suffix.
    check_replaceable(&unredacted::free_name(&path))?;
    Ok(path)
}

/// Makes an owner-only file beside `trace`. Its lock tells a reader that it is being written.
fn create_hidden(trace: &Path) -> io::Result<NamedTempFile> {
    let directory = trace.parent().unwrap_or(trace);
    let file = tempfile::Builder::new().prefix(".ttd-").make_in(directory, os::create_private)?;
    // Some file systems have no locks.
    let _ = file.as_file().try_lock();
    Ok(file)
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
