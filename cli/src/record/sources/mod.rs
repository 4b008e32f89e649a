//! Finds the text that each code object was compiled from.
//!
//! A code's file name is only a claim. The file may have been edited since, or be a template from
//! which the code was generated. So a text goes with a code only if it passes a test.

mod compiled;
mod interpreters;
mod layout;

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use ttd_format::meta::{Code, Origin};
use ttd_format::trace::SourceHash;

use compiled::Compiled;
pub use interpreters::Interpreters;
use layout::Layout;

/// How many texts of one file are remembered.
const MAX_VERSIONS: usize = 8;

/// One text that a file has had.
pub struct Version {
    layout: Layout,
    origin: Origin,
    /// `None` if the interpreter gave no answer.
    compiled: OnceLock<Option<Vec<Compiled>>>,
    /// The module that ran from it has more than it compiles to, so an import hook is at work.
    is_rewritten: AtomicBool,
    /// Its hash, once it has been written to the trace.
    pub stored: OnceLock<SourceHash>,
}

impl Version {
    pub fn text(&self) -> &str {
        &self.layout.text
    }
}

/// The texts that a process has read of each file, the likeliest first.
#[derive(Clone, Default)]
pub struct Sources(HashMap<String, Vec<Arc<Version>>>);

impl Sources {
    pub fn add(&mut self, file: &str, text: String, origin: Origin) {
        let versions = self.0.entry(file.into()).or_default();
        let known = versions.iter().position(|version| version.text() == text);
        let version = known.map(|known| versions.remove(known)).unwrap_or_else(|| {
            Arc::new(Version {
                layout: Layout::new(text),
                origin,
                compiled: OnceLock::new(),
                is_rewritten: AtomicBool::new(false),
                stored: OnceLock::new(),
            })
        });
        versions.insert(0, version);
        versions.truncate(MAX_VERSIONS);
    }

    /// Takes over what `other` knows of one file.
    pub fn learn(&mut self, file: &str, other: &Self) {
        self.0.extend(other.0.get(file).map(|versions| (file.into(), versions.clone())));
    }

    /// Forgets the files of which the trace holds no text.
    pub fn retain(&mut self, is_held: impl Fn(&SourceHash) -> bool) {
        let is_held = |version: &Arc<Version>| version.stored.get().is_some_and(&is_held);
        self.0.retain(|_, versions| versions.iter().any(is_held));
    }

    /// The text of `code`. If its file was read and is not that, it says so in `code`.
    pub fn find(
        &self,
        code: &mut Code,
        interpreters: &mut Interpreters,
        python: &str,
    ) -> Option<&Version> {
        let versions = self.0.get(&code.file)?;
        let newest = versions.first()?;
        // Compiling takes a process and some time, so the usual case does without.
        match newest.origin {
            Origin::Typed | Origin::Input => return Some(newest),
            Origin::SettledFile if versions.len() == 1 && newest.layout.fits(code) => {
                return Some(newest);
            }
            _ => {}
        }
        let mut compiles_to = |version: &Version| {
            let compiled =
                version.compiled.get_or_init(|| interpreters.compile(version.text(), python));
            compiled.as_ref().map(|all| all.iter().any(|compiled| compiled.is(code)))
        };
        if let Some(exact) = versions.iter().find(|it| compiles_to(it) == Some(true)) {
            return Some(exact);
        }
        let module = newest.compiled.get().and_then(|all| all.as_ref()?.first());
        if code.qualname == "<module>"
            && module.is_some_and(|module| module.is_added_to_in(code, newest.text()))
        {
            newest.is_rewritten.store(true, Relaxed);
        }
        let near = versions.iter().find(|version| {
            let is_trusted =
                version.origin == Origin::SettledFile || version.is_rewritten.load(Relaxed);
            (is_trusted || compiles_to(version).is_none()) && version.layout.fits(code)
        });
        if near.is_none() {
            if newest.origin == Origin::RecentFile && code.file.ends_with(".py") {
                code.is_source_changed = true;
            } else {
                code.file += " (generated)";
            }
        }
        near.map(|version| &**version)
    }
}
