//! The decision about a code object at its first call, and what the log learns if it is selected.

use ttd_format::meta::{Announcement, Code, Origin};

use super::recorder::Recorder;
use crate::cpython::{CodeObj, Dict, Frame, Obj, known};
use crate::instrument;
use crate::instrument::caches::CallPrefix;
use crate::instrument::site::Site;
use crate::instrument::unit::{MARKS, Mark, Unit, recording_number};
use crate::instrument::unselected;
use crate::select::{File, notebook};

/// The names of code that the interpreter reads from its command line or its input.
const COMMAND: &str = "<string>";
const INPUT: &str = "<stdin>";
/// Parts of the commands with which multiprocessing, its forks and execnet start their workers.
const LIBRARY_COMMANDS: [&str; 4] = [
    ".spawn import spawn_main",
    ".forkserver import main",
    ".resource_tracker import main",
    "exec(eval(sys.stdin.readline()))",
];

/// Where selected code comes from.
pub struct Provenance {
    file: File,
    module: String,
}

impl Recorder {
    #[cold]
    pub fn admit(&mut self, caller: Frame, frame: Frame) -> Option<&'static Unit> {
        let code = frame.code();
        let Some(provenance) = self.select(caller, frame) else {
            MARKS.skip(code, unselected::prepare(code));
            return None;
        };
        self.enrol(frame, provenance, Unit::build(code, self.hooks.new_probe))
    }

    /// A generator that was made before the recording has no room for checkpoints.
    #[cold]
    pub fn pass_over(&mut self, caller: Frame, frame: Frame) {
        let (code, care) = (frame.code(), unselected::prepare(frame.code()));
        if matches!(code.mark(), Mark::Undecided) && self.select(caller, frame).is_none() {
            MARKS.skip(code, care);
        }
    }

    /// Decides anew about code that an earlier recording instrumented.
    #[cold]
    pub fn is_admitted(&mut self, caller: Frame, frame: Frame, unit: &'static Unit) -> bool {
        if unit.judged_in.replace(recording_number()) == recording_number() {
            return unit.is_recorded();
        }
        unit.sites.iter().for_each(Site::forget);
        unit.call_prefix.set(CallPrefix::none());
        let provenance = self.select(caller, frame);
        if provenance.is_none() {
            unselected::prepare(frame.code());
        }
        provenance.and_then(|provenance| self.enrol(frame, provenance, Ok(unit))).is_some()
    }

    /// `None` unless the code of `frame` is selected.
    pub fn select(&mut self, caller: Frame, frame: Frame) -> Option<Provenance> {
        let code = match frame.code().mark() {
            Mark::Copy(unit) => unit.original,
            _ => frame.code(),
        };
        let globals = frame.globals().expect_dict();
        let mut filename = code.filename().path()?;
        let is_frozen = filename.to_string_lossy().starts_with("<frozen ");
        if is_frozen {
            filename =
                globals.named("__file__").non_null().filter(|file| file.is(known().str))?.path()?;
        }
        let file = self.selection.file(filename).clone();
        if self.selection.rules_out(&file) {
            return None;
        }
        let is_typed = file.path.is_none()
            && (notebook::is_cell(&file.name) || self.typed.admits(code, &file.name, caller));
        let module = module_name(globals);
        let is_ttd = globals.named_string("__package__").is_some_and(|package| package == "ttd");
        let qualname = code.qualname().string();
        let covers = |name: &str| self.selection.covers(&file, is_typed, &module, name);
        (!is_ttd && covers(&qualname)).then_some(())?;
        let mut outer = qualname.match_indices(".<locals>.").map(|(end, _)| &qualname[..end]);
        if code.free_slots() > 0 && !outer.all(covers) {
            self.heap.lend_cells();
        }
        Some(Provenance { file, module })
    }

    /// Gives the unit of `frame` its id, and tells the log about it.
    pub fn enrol(
        &mut self,
        frame: Frame,
        Provenance { file, module }: Provenance,
        unit: Result<&'static Unit, instrument::Error>,
    ) -> Option<&'static Unit> {
        if self.is_unattached {
            self.attach();
        }
        let (unit, description) = match unit.and_then(|unit| Ok((unit, unit.describe()?))) {
            Ok(described) => described,
            Err(error) => {
                let name = frame.code().qualname().string();
                self.give_up(format!("{name} in {} cannot be recorded, as {error}", file.name));
                return None;
            }
        };
        let id = self.heap.log.producer().next_code_id();
        unit.id.set(id);
        unit.recorded_in.set(recording_number());
        if let Some((bytes, origin)) = self.unsent_source(&file, frame, &description) {
            let file = file.name.clone();
            self.heap.log.announce(&Announcement::Source { file, bytes, origin });
        }
        self.heap.own_modules.extend(frame.globals().expect_dict().named_string("__name__"));
        let description = Code { id, file: file.name, module, ..description };
        self.heap.log.announce(&Announcement::Code(Box::new(description)));
        if unit.copy != unit.original {
            (self.hooks.prepare_copy)(unit, frame.function());
        }
        Some(unit)
    }

    /// The collector decides which of a file's texts, if any, a code was compiled from.
    fn unsent_source(
        &mut self,
        file: &File,
        frame: Frame,
        code: &Code,
    ) -> Option<(Vec<u8>, Origin)> {
        let readings = &mut self.selection.readings;
        match &file.path {
            Some(path) => {
                let cache = || bytecode_cache(frame.globals().expect_dict());
                readings.news(&file.name, path, code.qualname == "<module>", cache)
            }
            None if !readings.is_new(&file.name) => None,
            None if file.name == COMMAND => Some((command()?, Origin::Typed)),
            None if notebook::is_cell(&file.name) => {
                Some((notebook::source(&file.name)?, Origin::Typed))
            }
            None => Some((self.typed.input.take()?, Origin::Input)),
        }
    }
}

/// `__name__`, but for `python -m package` the name that it was run by.
fn module_name(globals: Dict) -> String {
    let name = globals.named_string("__name__").unwrap_or_default();
    if name == "__main__" { specified(globals, "name").unwrap_or(name) } else { name }
}

/// The `.pyc` that a module may have come from. A loader such as pytest's keeps its own elsewhere.
fn bytecode_cache(globals: Dict) -> Option<String> {
    let is_standard =
        globals.named("__loader__").non_null()?.class().c_name() == "SourceFileLoader";
    specified(globals, "_cached").filter(|_| is_standard)
}

/// A text that a module's `__spec__` holds.
fn specified(globals: Dict, attribute: &str) -> Option<String> {
    let value = globals.named("__spec__").non_null()?.stored_attribute(attribute).non_null()?;
    value.is(known().str).then(|| value.string())
}

/// The text of `python -c`, which is the argument before the program's own.
fn command() -> Option<Vec<u8>> {
    let list = |name| Obj::from_sys(name).non_null().filter(|list| list.is(known().list));
    let (all, own) = (list(c"orig_argv")?, list(c"argv")?);
    let (all, own) = (all.list(), own.list());
    let text =
        all.get(all.len().checked_sub(own.len())?).filter(|text| text.is(known().str))?.string();
    // It may be joined to its option, as in `-cpass`.
    Some(text.trim_prefix("-c").into())
}

fn is_library_command() -> bool {
    let command = command().unwrap_or_default();
    LIBRARY_COMMANDS.iter().any(|part| String::from_utf8_lossy(&command).contains(part))
}

/// The code of `-c` and standard input. Generated code has the same file names, so this is told
/// apart by descent from code that the interpreter itself ran.
pub struct Typed {
    input: Option<Vec<u8>>,
    /// Held, so that their addresses are not reused.
    nested: Vec<crate::cpython::Owned>,
}

impl Typed {
    pub fn new(input: Option<Vec<u8>>) -> Self {
        Self { input, nested: Vec::new() }
    }

    fn admits(&mut self, code: CodeObj, name: &str, caller: Frame) -> bool {
        let is_outermost =
            || caller.and_callers().next().is_none() && code.flags() & CodeObj::OPTIMIZED == 0;
        let is_typed = (name == COMMAND || name.starts_with(INPUT.trim_end_matches('>')))
            && (self.nested.iter().any(|nested| **nested == code.object())
                || is_outermost() && !is_library_command());
        if is_typed {
            self.nested.extend(
                code.constants()
                    .iter()
                    .filter(|constant| constant.is(known().code))
                    .map(|nested| nested.retain()),
            );
        }
        is_typed
    }
}
