//! The decision about a code object at its first call, and what the log learns if it is selected.

use ttd_format::meta::Announcement;

use crate::cpython::{CodeObj, Dict, Frame, Obj, bypass, known};
use crate::recorder::Recorder;
use crate::unit::Unit;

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

impl Recorder {
    #[cold]
    pub fn admit(&mut self, caller: Frame, frame: Frame) -> Option<&'static Unit> {
        let unit = self.instrument_if_selected(caller, frame);
        if unit.is_none() {
            frame.code().skip();
        }
        unit
    }

    fn instrument_if_selected(&mut self, caller: Frame, frame: Frame) -> Option<&'static Unit> {
        let (code, globals) = (frame.code(), Dict(frame.globals()));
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
        let is_typed = file.path.is_none() && self.typed.admits(code, &file.name, caller);
        let module = module_name(globals);
        if !self.selection.covers(&file, is_typed, &module, &code.qualname().string()) {
            return None;
        }
        if self.is_newborn {
            self.attach_newborn();
        }
        let (unit, mut description) =
            match Unit::build(code, self.heap.log.producer().next_code_id()) {
                Ok(built) => built,
                Err(error) => {
                    let name = code.qualname().string();
                    self.give_up(format!("{name} in {} cannot be recorded, as {error}", file.name));
                    return None;
                }
            };
        if self.selection.announced.insert(file.name.clone()) {
            let bytes = match &file.path {
                Some(path) => std::fs::read(path).ok(),
                None if file.name == COMMAND => command(),
                None => self.typed.input.take(),
            };
            if let Some(bytes) = bytes {
                self.heap.log.announce(&Announcement::Source {
                    file: file.name.clone(),
                    bytes,
                    decoded: file.name == COMMAND,
                });
            }
        }
        self.heap.own_modules.extend(globals.named_string("__name__"));
        (description.file, description.module) = (file.name, module);
        self.heap.log.announce(&Announcement::Code(Box::new(description)));
        crate::cpython::monitoring::forward_local_events(unit);
        bypass::shield(frame.function());
        Some(unit)
    }
}

/// `__name__`, but for `python -m package` the name that it was run by.
fn module_name(globals: Dict) -> String {
    let name = globals.named_string("__name__").unwrap_or_default();
    let specified = || {
        globals
            .named("__spec__")
            .non_null()?
            .stored_attribute("name")
            .non_null()
            .filter(|name| name.is(known().str))
    };
    if name == "__main__" { specified().map_or(name, Obj::string) } else { name }
}

/// The text of `python -c`, which is the argument before the program's own.
fn command() -> Option<Vec<u8>> {
    let list =
        |name| Obj::from_sys(name).non_null().filter(|list| list.is(known().list)).map(Obj::list);
    let (all, own) = (list(c"orig_argv")?, list(c"argv")?);
    let text =
        all.get(all.len().checked_sub(own.len())?).filter(|text| text.is(known().str))?.string();
    // It may be joined to its option, as in `-cpass`.
    Some(text.strip_prefix("-c").unwrap_or(&text).into())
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
            && (self.nested.iter().any(|nested| **nested == code.0)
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
