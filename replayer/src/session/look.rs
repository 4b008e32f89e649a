//! Looking at the current step.

use super::{Listing, Session, SourceLine, StackEntry, Variables};
use crate::analysis::dis::{self, Disassembly};
use crate::error::{Result, check_size, refuse};
use crate::eval::Expression;
use crate::render::{Named, Shown};
use crate::search::landmarks;
use crate::state::{Scope, SourcePlace, UnrecordedFrame, Variable};
use crate::store::ProcessEnd;

/// Lines listed on each side of a line.
const CONTEXT: u32 = 5;
/// The characters that `p` and `pp` may print, and the columns that `pp` fills.
const PRINT_BUDGET: usize = 4_000;
pub(crate) const PRETTY_BUDGET: usize = 1_000_000;
pub(crate) const PRETTY_WIDTH: usize = 80;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ListRange {
    /// On from the last listing, or else around the current line.
    More,
    Current,
    Around(u32),
    Range(u32, u32),
    Function,
}

impl Session {
    /// The selected stack, outermost first.
    pub fn stack(&self) -> Result<Vec<StackEntry>> {
        let (mut frames, mut size) = (Vec::new(), 0);
        let mut count = |file: &str, function: &str| {
            size += size_of::<StackEntry>() + file.len() + function.len();
            check_size(size, "the stack")
        };
        for (index, frame) in self.viewed().frames().enumerate() {
            let frame = frame?;
            count(&frame.code.file, &frame.code.qualname)?;
            for UnrecordedFrame { file, function, line } in frame.unrecorded_callers()? {
                count(&file, &function)?;
                frames.push(StackEntry::Unrecorded { function, file, line });
            }
            frames.push(StackEntry::Recorded {
                place: SourcePlace::of(&frame)?,
                selected: index + self.selected + 1 == self.viewed().depth(),
                task: frame.task()?.map(|(_, name)| name),
            });
            frames.extend(frame.native_callee()?.map(|function| StackEntry::Native { function }));
        }
        if self.other.is_some() {
            return Ok(frames);
        }
        let unfinished = landmarks::unfinished_native_call(&self.state)?;
        frames.extend(unfinished.map(|function| StackEntry::Native { function }));
        if let Some(fatal) = landmarks::fatal_signal(&self.state) {
            frames.extend(fatal.scene.calls.iter().rev().cloned().map(|call| {
                StackEntry::Unrecorded { function: call.function, file: call.file, line: call.line }
            }));
            let native = fatal.backtrace.iter().rev().cloned();
            frames.extend(native.map(|function| StackEntry::Native { function }));
            frames.push(StackEntry::Signal { signal: fatal.signal, maybe_later: false });
        } else if let ProcessEnd::Killed { signal: Some(signal) } = self.state.timeline().end()
            && self.state.step() == self.state.timeline().last_step()
            && !self.state.timeline().lacks_end()
            && self.state.timeline().process().ending.is_none()
        {
            frames.push(StackEntry::Signal { signal, maybe_later: true });
        }
        Ok(frames)
    }

    /// Selects a frame further out, or the outermost.
    pub fn up(&mut self, count: usize) -> Result<SourcePlace> {
        self.select(self.selected.saturating_add(count), "outer")
    }

    /// Selects a frame further in, or the innermost.
    pub fn down(&mut self, count: usize) -> Result<SourcePlace> {
        self.select(self.selected.saturating_sub(count), "inner")
    }

    /// `side` names the end of the stack that the move is towards.
    fn select(&mut self, selected: usize, side: &str) -> Result<SourcePlace> {
        let selected = selected.min(self.viewed().depth() - 1);
        if selected == self.selected {
            refuse!(Exhausted, "this is the {side}most recorded frame");
        }
        (self.selected, self.listed) = (selected, None);
        SourcePlace::of(&self.frame()?)
    }

    pub fn list(&mut self, which: ListRange) -> Result<Listing> {
        let frame = self.other.as_ref().unwrap_or(&self.state).frame(self.selected)?;
        let file = &frame.code.file;
        let Some(source) = frame.source()? else {
            let cause = match frame.code.is_source_changed {
                true => ", as the file changed after this code was compiled",
                false => "",
            };
            refuse!(NotRecorded, "the trace has no source for {file}{cause}")
        };
        let around = |line: u32| {
            let first = line.saturating_sub(CONTEXT).max(1);
            (first, first.saturating_add(2 * CONTEXT))
        };
        let (first, last) = match (which, self.listed) {
            (ListRange::More, Some(listed)) => around(listed.saturating_add(CONTEXT + 1)),
            (ListRange::More | ListRange::Current, _) => {
                around(frame.line().unwrap_or(frame.code.first_line))
            }
            (ListRange::Around(line), _) => around(line),
            (ListRange::Range(first, last), _) => (first, last),
            (ListRange::Function, _) if frame.code.qualname == "<module>" => (1, u32::MAX),
            (ListRange::Function, _) => {
                let ends = frame.code.spans.iter().filter_map(|span| span.position.end_line);
                (frame.code.first_line, ends.fold(frame.code.first_line, u32::max))
            }
        };
        let lines = (1..=last).zip(source.lines()).skip_while(|&(line, _)| line < first);
        let lines = Vec::from_iter(lines.map(|(line, text)| SourceLine {
            line,
            text: text.into(),
            current: frame.line() == Some(line),
            underline: frame.underline(line, text),
            breakpoint: self.breakpoints.is_on(file, line),
        }));
        let Some(end) = lines.last() else {
            refuse!(
                Exhausted,
                "{file} ends at line {}; `list .` goes back",
                source.lines().count()
            );
        };
        self.listed = Some(end.line);
        Ok(Listing { file: file.clone(), lines })
    }

    pub fn disassemble(&self) -> Result<Disassembly> {
        dis::disassemble(&self.frame()?)
    }

    pub fn arguments(&self) -> Result<Variables> {
        self.variables(self.frame()?.arguments()?)
    }

    pub fn locals(&self) -> Result<Variables> {
        self.variables(self.frame()?.listed_locals()?)
    }

    fn variables(&self, scope: Scope) -> Result<Variables> {
        let show = |variable: Variable| {
            let value = Shown::brief(&self.state, &variable.value)?.through(&variable);
            Ok(Named { name: variable.name, value })
        };
        let variables = scope.variables.into_iter().map(show).collect::<Result<_>>()?;
        Ok(Variables { variables, marks: scope.marks })
    }

    /// An expression's value: on one line, or if `pretty` in full over several.
    pub fn print(&self, text: &str, pretty: bool) -> Result<Shown> {
        let evaluated = Expression::parse(text)?.evaluate(&self.frame()?)?;
        let (budget, width) =
            if pretty { (PRETTY_BUDGET, PRETTY_WIDTH) } else { (PRINT_BUDGET, usize::MAX) };
        evaluated.shown(self.viewed(), budget, width)
    }
}
