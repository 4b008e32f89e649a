//! Line and function breakpoints. As in pdb, a function's is on its first line of code.

use std::collections::BTreeSet;
use std::ops::Range;
use std::path::Path;

use rustc_hash::FxHashMap;
use ttd_format::CodeId;
use ttd_format::meta::Code;
use ttd_format::trace::{Directory, Summary};

use crate::command::{Clearing, Location, closest};
use crate::error::refuse;
use crate::reply::{self, FileLine};
use crate::search::Probe;
use crate::{Frame, Result, State, Timeline};

/// The line that a location means in each code that it lies in.
pub(crate) type Sites = FxHashMap<CodeId, u32>;

struct Breakpoint {
    shown: reply::Breakpoint,
    sites: Sites,
    /// The instructions of those lines, sorted, so that a scan need not look up any code.
    instructions: Vec<(CodeId, Range<u32>)>,
}

#[derive(Default)]
pub(crate) struct Breakpoints {
    all: Vec<Breakpoint>,
    last_number: u32,
}

impl Breakpoints {
    pub fn add(
        &mut self,
        timeline: &Timeline,
        sites: Sites,
        temporary: bool,
    ) -> Result<reply::Breakpoint> {
        let (mut lines, mut instructions) = (BTreeSet::new(), Vec::new());
        for (&id, &line) in &sites {
            let code = timeline.code(id)?;
            lines.insert(FileLine { file: code.file.clone(), line });
            let ends = code.spans.iter().skip(1).map(|next| next.start).chain([u32::MAX]);
            let spans =
                code.spans.iter().zip(ends).filter(|(span, _)| span.position.line == Some(line));
            instructions.extend(spans.map(|(span, end)| (id, span.start..end)));
        }
        instructions.sort_by_key(|(code, range)| (*code, range.start));
        self.last_number += 1;
        let lines = lines.into_iter().collect();
        let shown = reply::Breakpoint { number: self.last_number, temporary, lines };
        self.all.push(Breakpoint { shown: shown.clone(), sites, instructions });
        Ok(shown)
    }

    pub fn list(&self) -> Vec<reply::Breakpoint> {
        self.all.iter().map(|breakpoint| breakpoint.shown.clone()).collect()
    }

    pub fn clear(&mut self, which: &Clearing, at: &Frame<'_>) -> Result<Vec<reply::Breakpoint>> {
        let numbers = |keep: &dyn Fn(&Breakpoint) -> bool| -> Vec<u32> {
            self.all.iter().filter(|each| keep(each)).map(|each| each.shown.number).collect()
        };
        let existing = numbers(&|_| true);
        let doomed = match which {
            Clearing::All => existing,
            Clearing::Numbers(wanted) => match wanted.iter().find(|n| !existing.contains(n)) {
                Some(missing) => refuse!("there is no breakpoint {missing}; `break` lists them"),
                None => wanted.clone(),
            },
            Clearing::At(location) => {
                let sites = resolve(location, at)?;
                let is_there = |(code, line): (&CodeId, &u32)| sites.get(code) == Some(line);
                match numbers(&|each| each.sites.iter().any(is_there)) {
                    none if none.is_empty() => {
                        refuse!("no breakpoint is there; `break` lists them")
                    }
                    some => some,
                }
            }
        };
        let cleared = self.all.extract_if(.., |each| doomed.contains(&each.shown.number));
        Ok(cleared.map(|breakpoint| breakpoint.shown).collect())
    }

    pub fn is_on(&self, file: &str, line: u32) -> bool {
        let mut lines = self.all.iter().flat_map(|breakpoint| &breakpoint.shown.lines);
        lines.any(|on| on.line == line && on.file == file)
    }

    pub fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    /// The number of the breakpoint that the step hits, which is cleared if it is temporary.
    pub fn hit(&mut self, state: &State) -> Option<u32> {
        let index = self.position(state)?;
        let reply::Breakpoint { number, temporary, .. } = self.all[index].shown;
        if temporary {
            self.all.remove(index);
        }
        Some(number)
    }

    #[inline]
    fn position(&self, state: &State) -> Option<usize> {
        let (code, at) = (state.code_id(), state.line_start()?);
        self.all.iter().position(|Breakpoint { instructions, .. }| {
            let next = instructions.partition_point(|(id, range)| (*id, range.end) <= (code, at));
            instructions.get(next).is_some_and(|(id, range)| *id == code && range.start <= at)
        })
    }
}

impl Probe for Breakpoints {
    fn may_match(&self, _: &Summary, directory: &Directory) -> bool {
        let mut codes = self.all.iter().flat_map(|breakpoint| breakpoint.sites.keys());
        codes.any(|code| directory.codes.contains(code.0.into()))
    }

    #[inline]
    fn matches(&self, state: &State) -> Result<bool> {
        Ok(self.position(state).is_some())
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
            let holders =
                codes().filter(|code| code.file == file && lines(code).any(|l| l == *line));
            let sites: Sites = holders.map(|code| (code.id, *line)).collect();
            if sites.is_empty() {
                refuse!("line {line} of {file} has no code that ran");
            }
            Ok(sites)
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
                refuse!("no function `{name}` ran in recorded code{}", hint.unwrap_or_default());
            }
            Ok(sites)
        }
    }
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
        [] => refuse!("no recorded code is from a file `{name}`"),
        [only] => Ok(only),
        several => refuse!("`{name}` may be {}; give more of its path", several.join(" or ")),
    }
}
