//! The recorded files as an editor's sources: by path where the disk has the same text, and
//! otherwise by a reference to the trace's copy.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use ttd_format::CodeId;
use ttd_replayer::Timeline;
use ttd_replayer::text::inert;

use super::adapter::Answer;
use super::disk::Disk;
use super::protocol::{Client, OfSource, PathFormat, Source};

/// How many of a recorded path's last components are tried under each root.
const LONGEST_TAIL: usize = 8;
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');

/// One text of one file. Its reference is its index plus one.
struct SourceFile {
    recorded: PathBuf,
    hash: [u8; 32],
    /// Any code of it.
    code: CodeId,
    /// Where the editor has it.
    known_as: Option<PathBuf>,
}

impl SourceFile {
    fn name(&self) -> String {
        inert(&self.recorded.file_name().unwrap_or_default().to_string_lossy())
    }
}

pub struct Sources {
    timeline: Arc<Timeline>,
    /// Sorted by path and hash.
    files: Vec<SourceFile>,
    /// Where to look for the files of a trace from another machine.
    roots: Vec<PathBuf>,
    disk: Disk,
    uses_uris: bool,
}

impl Sources {
    pub fn new(timeline: Arc<Timeline>, roots: Vec<PathBuf>, client: Client) -> Self {
        let codes = timeline.trace().codes();
        let files = codes.filter_map(|code| Some(((Path::new(&code.file), code.source?), code.id)));
        let files = BTreeMap::from_iter(files).into_iter();
        let files = files.map(|((path, hash), code)| SourceFile {
            recorded: path.into(),
            hash,
            code,
            known_as: None,
        });
        let (files, uses_uris) = (files.collect(), client.path_format == Some(PathFormat::Uri));
        Self { timeline, files, roots, disk: Disk::default(), uses_uris }
    }

    /// `None` if the trace lacks its text.
    pub fn of_code(&mut self, code: CodeId) -> Option<Source> {
        let code = self.timeline.code(code).ok()?;
        let key = (Path::new(&code.file), code.source?);
        let index = self.files.binary_search_by(|it| (&*it.recorded, it.hash).cmp(&key)).ok()?;
        Some(self.source(index))
    }

    pub fn all(&mut self) -> Vec<Source> {
        (0..self.files.len()).map(|index| self.source(index)).collect()
    }

    fn source(&mut self, index: usize) -> Source {
        let name = Some(self.files[index].name());
        let path = self.locate(index).and_then(|path| path.into_os_string().into_string().ok());
        let path = match path {
            Some(path) if self.uses_uris => {
                format!("file://{}", utf8_percent_encode(&path, ESCAPED))
            }
            Some(path) => path,
            None => {
                let (source_reference, origin) =
                    (Some(index as u64 + 1), Some("as recorded".into()));
                return Source { name, source_reference, origin, path: None };
            }
        };
        Source { name, path: Some(path), ..Source::default() }
    }

    /// Where the disk has the file's text.
    fn locate(&mut self, index: usize) -> Option<PathBuf> {
        let SourceFile { recorded, known_as, .. } = &self.files[index];
        let names = recorded.components().rev().take_while(|it| matches!(it, Component::Normal(_)));
        let mut names = Vec::from_iter(names.take(LONGEST_TAIL));
        names.reverse();
        let mut places = Vec::from_iter(known_as.clone());
        places.extend(recorded.is_absolute().then(|| recorded.clone()));
        for first in 0..names.len() {
            let tail = PathBuf::from_iter(&names[first..]);
            places.extend(self.roots.iter().map(|root| root.join(&tail)));
        }
        places.into_iter().find(|path| self.is_at(index, path))
    }

    fn is_at(&mut self, index: usize, path: &Path) -> bool {
        let (hash, trace) = (&self.files[index].hash, self.timeline.trace());
        trace.source(hash).is_ok_and(|text| self.disk.holds(path, hash, text))
    }

    /// A code of the recorded file that an editor means.
    pub fn find(&mut self, source: &Source) -> Result<CodeId> {
        if let Some(reference @ 1..) = source.source_reference {
            let file = self.referred(reference)?;
            // An editor keeps breakpoints from one session to the next, with their references.
            if source.name.as_ref().is_some_and(|name| *name != file.name()) {
                bail!("this source is from another trace");
            }
            return Ok(file.code);
        }
        let given =
            source.path.as_deref().context("a source needs a `path` or a `sourceReference`")?;
        let path = match given.strip_prefix("file://").filter(|_| self.uses_uris) {
            Some(rest) => OsString::from_vec(percent_decode_str(rest).collect()).into(),
            None => PathBuf::from(given),
        };
        let real = path.canonicalize().unwrap_or_else(|_| path.clone());
        let is_this =
            |other: &Path| other == path || other.canonicalize().is_ok_and(|it| it == real);
        let shared = |file: &SourceFile| {
            let tail = |path: &Path| {
                file.recorded
                    .iter()
                    .rev()
                    .zip(path.iter().rev())
                    .take_while(|(a, b)| a == b)
                    .count()
            };
            tail(&path).max(tail(&real))
        };
        let mut namesakes =
            Vec::from_iter((0..self.files.len()).filter(|&it| shared(&self.files[it]) > 0));
        namesakes.sort_by_key(|&index| std::cmp::Reverse(shared(&self.files[index])));
        for &index in &namesakes {
            if self.is_at(index, &path) && self.locate(index).is_none_or(|it| is_this(&it)) {
                self.files[index].known_as = Some(path);
                return Ok(self.files[index].code);
            }
        }
        match namesakes.iter().map(|&index| &self.files[index]).find(|it| is_this(&it.recorded)) {
            Some(file) if !path.exists() => Ok(file.code),
            Some(_) => bail!("this file has changed since it was recorded; use the trace's copy"),
            None => bail!("no code of this file is in the trace"),
        }
    }

    fn referred(&self, reference: u64) -> Result<&SourceFile> {
        let file = (reference as usize).checked_sub(1).and_then(|index| self.files.get(index));
        file.with_context(|| format!("the trace has no source {reference}"))
    }

    pub fn content(&mut self, arguments: OfSource) -> Result<Answer> {
        let mut source = arguments.source.unwrap_or_default();
        source.source_reference = source.source_reference.or(arguments.source_reference);
        let code = self.find(&source)?;
        let text = self.timeline.source(self.timeline.code(code)?)?;
        Ok(Answer::new(serde_json::json!({"content": text, "mimeType": "text/x-python"})))
    }
}
