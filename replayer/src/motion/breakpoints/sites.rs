//! Where in the recorded code a breakpoint lies.

use std::collections::BTreeSet;
use std::ops::Range;
use std::path::Path;

use rustc_hash::FxHashMap;
use ttd_format::CodeId;
use ttd_format::meta::Code;
use ttd_format::trace::Directory;

use crate::error::{Result, refuse};
use crate::state::Frame;
use crate::store::Timeline;
use crate::text::closest;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Location {
    /// With no file, that of the selected frame.
    Line {
        file: Option<String>,
        line: u32,
    },
    Function(String),
}

/// Where a breakpoint is asked for.
pub enum BreakTarget<'a> {
    Named(&'a Location),
    /// A line of the very text that a code came from. One that is blank or a comment stands for the
    /// next that is not.
    Line(CodeId, u32),
}

impl BreakTarget<'_> {
    pub(crate) fn sites(&self, from: &Frame<'_>) -> Result<Sites> {
        let timeline = from.timeline();
        let (sample, line) = match *self {
            Self::Named(location) => return resolve(location, from),
            Self::Line(code, line) => (timeline.code(code)?, line),
        };
        let rest = timeline
            .source(sample)?
            .unwrap_or_default()
            .lines()
            .skip((line as usize).saturating_sub(1));
        let idle =
            rest.take_while(|text| text.trim_start().chars().next().is_none_or(|c| c == '#'));
        let codes = timeline.trace().codes().filter(|code| code.source == sample.source);
        on_line(codes, &sample.file, line.saturating_add(idle.count() as u32))
    }
}

/// The line that a location means in each code that it lies in.
pub(crate) type Sites = FxHashMap<CodeId, u32>;

/// Sites as instructions, so that a scan need not look up any code.
pub(crate) struct LineInstructions {
    pub(super) sites: Sites,
    /// Sorted.
    instructions: Vec<(CodeId, Range<u32>)>,
}

impl LineInstructions {
    pub fn new(timeline: &Timeline, sites: Sites) -> Result<Self> {
        let mut instructions = Vec::new();
        for (&id, &line) in &sites {
            let code = timeline.code(id)?;
            let ends = code.spans.iter().skip(1).map(|next| next.start).chain([u32::MAX]);
            let spans =
                code.spans.iter().zip(ends).filter(|(span, _)| span.position.line == Some(line));
            instructions.extend(spans.map(|(span, end)| (id, span.start..end)));
        }
        instructions.sort_by_key(|(code, range)| (*code, range.start));
        instructions.dedup_by(|next, kept| {
            let adjoins = next.0 == kept.0 && next.1.start == kept.1.end;
            if adjoins {
                kept.1.end = next.1.end;
            }
            adjoins
        });
        Ok(Self { sites, instructions })
    }

    pub fn may_be_in(&self, directory: &Directory) -> bool {
        self.sites.keys().any(|code| directory.codes.contains(code.0.into()))
    }

    #[inline(always)]
    pub fn has(&self, code: CodeId, at: u32) -> bool {
        if let [(id, range)] = &*self.instructions {
            return *id == code && range.contains(&at);
        }
        let next = self.instructions.partition_point(|(id, range)| (*id, range.end) <= (code, at));
        self.instructions.get(next).is_some_and(|(id, range)| *id == code && range.start <= at)
    }
}

/// Finds a location among the recorded code, as seen from a frame.
pub(crate) fn resolve(location: &Location, from: &Frame<'_>) -> Result<Sites> {
    let codes = || from.timeline().trace().codes();
    match location {
        Location::Line { file, line } => {
            let file = match file {
                Some(name) => file_named(name, codes())?,
                None => &from.code.file,
            };
            on_line(codes(), file, *line)
        }
        Location::Function(name) => {
            let dotted = name.replace(':', ".");
            let suffix = format!(".{dotted}");
            let is_named =
                |code: &&Code| format!(".{}.{}", code.module, code.qualname).ends_with(&suffix);
            let first_line = |code: &Code| {
                let header = code.position(code.entry).line;
                Some((code.id, lines(code).find(|&line| Some(line) != header).or(header)?))
            };
            let sites: Sites = codes().filter(is_named).filter_map(first_line).collect();
            if sites.is_empty() {
                let names = codes().flat_map(|code| code.qualname.rsplit('.').next());
                let hint =
                    closest(&dotted, names).map(|meant| format!("; did you mean `{meant}`?"));
                refuse!(
                    NotFound,
                    "no function `{name}` ran in recorded code{}",
                    hint.unwrap_or_default()
                );
            }
            Ok(sites)
        }
    }
}

fn on_line<'a>(codes: impl Iterator<Item = &'a Code>, file: &str, line: u32) -> Result<Sites> {
    let holders = codes.filter(|code| code.file == file && lines(code).any(|l| l == line));
    let sites: Sites = holders.map(|code| (code.id, line)).collect();
    if sites.is_empty() {
        refuse!(NotFound, "line {line} of {file} has no code that ran");
    }
    Ok(sites)
}

/// The lines of a code's instructions, from its entry on.
fn lines(code: &Code) -> impl Iterator<Item = u32> {
    let entry = code.spans.partition_point(|span| span.start <= code.entry).saturating_sub(1);
    code.spans[entry..].iter().filter_map(|span| span.position.line)
}

/// The one recorded file whose path ends with `name`, with or without `.py`.
fn file_named<'a>(name: &str, codes: impl Iterator<Item = &'a Code>) -> Result<&'a str> {
    let tail = name.trim_start_matches("./");
    let with_extension = format!("{tail}.py");
    let fits =
        |file: &&str| [tail, &with_extension].iter().any(|end| Path::new(file).ends_with(end));
    let files: BTreeSet<_> = codes.map(|code| code.file.as_str()).filter(fits).collect();
    match Vec::from_iter(files).as_slice() {
        [] => refuse!(NotFound, "no recorded code is from a file `{name}`"),
        [only] => Ok(only),
        several => {
            refuse!(Invalid, "`{name}` may be {}; give more of its path", several.join(" or "))
        }
    }
}
