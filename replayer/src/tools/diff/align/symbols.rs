//! Names for functions and statements that hold across directories, edits and Python versions.

use std::hash::{BuildHasher, Hash};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use rustc_hash::{FxBuildHasher, FxHashMap};
use ttd_format::CodeId;
use ttd_format::meta::Code;

use crate::error::Result;
use crate::store::Timeline;
use crate::syntax::statements::Source;

/// `CO_COROUTINE`.
const COROUTINE: u32 = 0x80;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TransitionKind {
    /// On to a statement further down.
    Forward,
    /// Back to an earlier one, such as a loop's header.
    Back,
    Enter,
    Return,
    Yield,
    Unwind,
}

/// A [`TransitionKind`] in the low three bits, under a hash of its statement or function.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Symbol(pub u32);

impl Symbol {
    fn of(name: impl Hash) -> Self {
        Self((FxBuildHasher.hash_one(name).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as u32 & !7)
    }

    #[inline(always)]
    pub fn with(self, kind: TransitionKind) -> Self {
        Self(self.0 & !7 | kind as u32)
    }

    #[inline(always)]
    pub fn kind(self) -> TransitionKind {
        match self.0 & 7 {
            0 => TransitionKind::Forward,
            1 => TransitionKind::Back,
            2 => TransitionKind::Enter,
            3 => TransitionKind::Return,
            4 => TransitionKind::Yield,
            _ => TransitionKind::Unwind,
        }
    }

    /// How it changes the depth of the stack.
    #[inline(always)]
    pub fn depth_change(self) -> i64 {
        [0, 0, 1, -1, -1, -1, -1, -1][self.0 as usize & 7]
    }
}

#[derive(Clone, Copy, Default, PartialEq)]
pub struct StatementSymbol {
    pub symbol: Symbol,
    /// Its first line; 0 before a frame's first statement.
    pub line: u32,
}

impl StatementSymbol {
    /// The transition to here from `last`. The lines run within a statement vary by version.
    #[inline(always)]
    pub fn after(self, last: Self) -> Option<Symbol> {
        (self.line != last.line).then(|| Symbol(self.symbol.0 | u32::from(self.line < last.line)))
    }
}

/// The symbols of one code object.
#[derive(Default)]
pub struct FunctionSymbols {
    pub symbol: Symbol,
    /// Its own steps are no part of the path.
    pub is_hidden: bool,
    /// Its pauses are no part of the path.
    pub is_coroutine: bool,
    by_instruction: Vec<StatementSymbol>,
    /// Each with its first instruction, for code whose bytecode was left out.
    by_span: Vec<(u32, StatementSymbol)>,
}

impl FunctionSymbols {
    #[inline(always)]
    pub fn statement(&self, at: u32) -> StatementSymbol {
        self.by_instruction.get(at as usize).copied().unwrap_or_else(|| self.search(at))
    }

    #[cold]
    fn search(&self, at: u32) -> StatementSymbol {
        let after = self.by_span.partition_point(|span| span.0 <= at);
        after.checked_sub(1).map_or_else(StatementSymbol::default, |index| self.by_span[index].1)
    }
}

/// Whether it is a part of an expression, to which only some versions give a frame.
pub fn is_hidden(code: &Code) -> bool {
    let name = code.qualname.rsplit('.').next().unwrap_or_default();
    matches!(name, "<listcomp>" | "<setcomp>" | "<dictcomp>" | "<genexpr>" | "__annotate__")
}

/// The last part of its module's name, since the rest depends on where the program started.
pub fn name(code: &Code) -> (&str, &str) {
    (code.module.rsplit('.').next().unwrap_or_default(), &code.qualname)
}

/// Where a statement lies: its first line, and the last from which control comes back to it.
pub type Extent = (u32, u32);

/// For each line of a file, the extent of its statement and a hash of that statement's text.
type StatementsByLine = Vec<(Extent, u64)>;

pub struct Symbols {
    pub timeline: Arc<Timeline>,
    /// Otherwise statements are known by their distance from the function's first line.
    has_sources: bool,
    cache: Mutex<SymbolCache>,
}

#[derive(Default)]
struct SymbolCache {
    functions: FxHashMap<CodeId, Arc<FunctionSymbols>>,
    files: FxHashMap<Option<[u8; 32]>, StatementsByLine>,
    extents: FxHashMap<Symbol, Extent>,
}

impl Symbols {
    pub fn new(timeline: &Arc<Timeline>, has_sources: bool) -> Self {
        Self { timeline: Arc::clone(timeline), has_sources, cache: Mutex::default() }
    }

    /// `None` if no function that has been read has this statement.
    pub fn extent(&self, symbol: Symbol) -> Option<Extent> {
        self.lock().extents.get(&symbol.with(TransitionKind::Forward)).copied()
    }

    pub fn function(&self, id: CodeId) -> Result<Arc<FunctionSymbols>> {
        let cache = &mut *self.lock();
        if let Some(function) = cache.functions.get(&id) {
            return Ok(Arc::clone(function));
        }
        let code = self.timeline.code(id)?;
        let text = if self.has_sources { self.timeline.source(code)? } else { None };
        let lines = cache
            .files
            .entry(code.source)
            .or_insert_with(|| statements_by_line(text.unwrap_or("")));
        let look_up = |line: u32| {
            let found = line.checked_sub(1).and_then(|index| lines.get(index as usize));
            found.copied().unwrap_or(((line, line), line.wrapping_sub(code.first_line).into()))
        };
        let numbers = code.spans.iter().filter_map(|span| span.position.line);
        let mut own = Vec::from_iter(numbers.map(look_up));
        own.sort_unstable();
        own.dedup();
        let symbol = Symbol::of(name(code));
        let (mut repeats, mut by_line) = (FxHashMap::<_, u32>::default(), FxHashMap::default());
        for (extent, text) in own {
            let repeat = repeats.entry(text).and_modify(|count| *count += 1).or_default();
            let symbol = Symbol::of((symbol, text, *repeat));
            cache.extents.insert(symbol, extent);
            by_line.insert(extent.0, StatementSymbol { symbol, line: extent.0 });
        }
        let by_span = code.spans.iter().map(|span| {
            let statement = span.position.line.and_then(|line| by_line.get(&look_up(line).0.0));
            (span.start, statement.copied().unwrap_or_default())
        });
        let mut function = FunctionSymbols {
            symbol,
            is_hidden: is_hidden(code),
            is_coroutine: code.flags & COROUTINE != 0,
            by_instruction: Vec::new(),
            by_span: by_span.collect(),
        };
        let instructions = 0..code.bytecode.len() as u32 / 2;
        function.by_instruction = instructions.map(|at| function.search(at)).collect();
        Ok(Arc::clone(cache.functions.entry(id).or_insert(function.into())))
    }

    fn lock(&self) -> MutexGuard<'_, SymbolCache> {
        self.cache.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn statements_by_line(text: &str) -> StatementsByLine {
    let texts = Vec::from_iter(text.lines().map(str::trim));
    let mut spans = Vec::from_iter((1..=texts.len() as u32).map(|line| (line, line)));
    for statement in &Source::parse(text).statements {
        let first = statement.lines.start().saturating_sub(1) as usize;
        if let Some((last, reach)) = spans.get_mut(first) {
            (*last, *reach) = (*statement.lines.end().max(last), statement.reach.max(*reach));
        }
    }
    let mut lines = StatementsByLine::new();
    while let Some(&(last, reach)) = spans.get(lines.len()) {
        let (first, end) = (lines.len(), texts.len().min(last as usize));
        let extent = (first as u32 + 1, reach.max(last));
        lines.resize(end, (extent, FxBuildHasher.hash_one(&texts[first..end])));
    }
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_lines_of_one_statement_are_one_entry() {
        let lines = statements_by_line("a = f(\n    1,\n)\nb = 2\n");
        assert_eq!(Vec::from_iter(lines.iter().map(|it| it.0)), [(1, 3), (1, 3), (1, 3), (4, 4)]);
        assert_eq!(lines[0], lines[2]);
    }

    #[test]
    fn a_loop_reaches_to_the_end_of_its_body() {
        assert_eq!(statements_by_line("for x in y:\n    a()\n    b()\nc()\n")[0].0, (1, 3));
    }

    #[test]
    fn a_statement_keeps_its_hash_when_it_moves_but_not_when_it_is_edited() {
        let hash = |text, index: usize| statements_by_line(text)[index].1;
        assert_eq!(hash("a = 1\n", 0), hash("if b:\n    a = 1\n", 1));
        assert_ne!(hash("a = (\n1)\n", 0), hash("a = (\n2)\n", 0));
    }
}
