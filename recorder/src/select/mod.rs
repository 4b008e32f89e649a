//! Which code is recorded, and which child processes.

pub mod children;
pub mod notebook;
mod readings;

use std::path::{Path, PathBuf};

use globset::{GlobBuilder, GlobMatcher};
use rustc_hash::FxHashMap;
use ttd_ring::Settings;

use readings::Readings;

/// A path, a module or package, or either with `:qualname`. It covers all that lies within.
struct Pattern {
    path: GlobMatcher,
    module: GlobMatcher,
    qualname: Option<GlobMatcher>,
}

fn glob(pattern: &str) -> Result<GlobMatcher, globset::Error> {
    Ok(GlobBuilder::new(pattern).build()?.compile_matcher())
}

/// A dotted name and those that enclose it.
fn and_enclosing(name: &str) -> impl Iterator<Item = &str> {
    name.match_indices('.').map(|(end, _)| &name[..end]).chain([name])
}

impl Pattern {
    fn new(text: &str, directory: &Path) -> Result<Self, globset::Error> {
        let (place, qualname) = match text.rsplit_once(':') {
            Some((place, qualname)) if !qualname.contains('/') => (place, Some(qualname)),
            _ => (text, None),
        };
        let escaped = |path: &Path| globset::escape(&path.to_string_lossy());
        let path = match directory.join(place).canonicalize() {
            Ok(existing) => escaped(&existing),
            Err(_) if place.starts_with(['/', '*']) => place.to_owned(),
            Err(_) => format!("{}/{}", escaped(directory), place.trim_start_matches("./")),
        };
        // A bare glob such as `test_*` is about module names, not every path beneath the folder.
        let is_pathlike =
            place.contains('/') || place.ends_with(".py") || directory.join(place).exists();
        Ok(Self {
            path: glob(if is_pathlike { path.trim_end_matches('/') } else { "" })?,
            module: glob(place)?,
            qualname: qualname.map(glob).transpose()?,
        })
    }

    fn covers(&self, file: &File, module: &str, qualname: &str) -> bool {
        let in_path = |path: &PathBuf| path.ancestors().any(|folder| self.path.is_match(folder));
        (file.path.as_ref().is_some_and(in_path)
            || and_enclosing(module).any(|package| self.module.is_match(package)))
            && self
                .qualname
                .as_ref()
                .is_none_or(|glob| and_enclosing(qualname).any(|scope| glob.is_match(scope)))
    }
}

/// What is known of one `co_filename`.
#[derive(Clone)]
pub struct File {
    /// What the trace calls it.
    pub name: String,
    /// Its real path, if it is on disk.
    pub path: Option<PathBuf>,
    is_library: bool,
}

pub struct Selection {
    include: Vec<Pattern>,
    exclude: Vec<Pattern>,
    uses_default: bool,
    /// All that it was made from.
    terms: ([Vec<String>; 3], PathBuf),
    /// As the interpreter names it, and its real path.
    standard_library: Vec<PathBuf>,
    files: FxHashMap<PathBuf, File>,
    pub readings: Readings,
}

impl Selection {
    pub fn new(settings: &Settings, standard_library: &Path) -> Result<Self, globset::Error> {
        let compile = |texts: &[String]| {
            texts
                .iter()
                .map(|text| Pattern::new(text, &settings.directory))
                .collect::<Result<Vec<_>, _>>()
        };
        Ok(Self {
            include: compile(&[&settings.only[..], &settings.include].concat())?,
            exclude: compile(&settings.exclude)?,
            uses_default: settings.only.is_empty(),
            terms: (
                [&settings.only, &settings.include, &settings.exclude].map(Vec::clone),
                settings.directory.clone(),
            ),
            standard_library: standard_library
                .canonicalize()
                .into_iter()
                .chain([standard_library.into()])
                .collect(),
            files: FxHashMap::default(),
            readings: Readings::default(),
        })
    }

    /// This, with what it knows of files, for another recording that selects the same.
    pub fn reuse_for(mut self, next: &Self) -> Option<Self> {
        self.readings = Readings::default();
        (self.terms == next.terms).then_some(self)
    }

    pub fn file(&mut self, filename: PathBuf) -> &File {
        let standard_library = &self.standard_library;
        self.files.entry(filename).or_insert_with_key(|filename| {
            let is_installed = |path: &Path| {
                path.iter().any(|part| part == "site-packages" || part == "dist-packages")
            };
            let is_standard =
                |path: &Path| standard_library.iter().any(|library| path.starts_with(library));
            let path = filename.canonicalize().ok().filter(|path| path.is_file());
            let shown = path.as_ref().and_then(|_| std::path::absolute(filename).ok());
            let is_library =
                path.iter().chain([filename]).any(|path| is_installed(path) || is_standard(path));
            File {
                name: shown.as_ref().unwrap_or(filename).to_string_lossy().into_owned(),
                is_library,
                path,
            }
        })
    }

    /// `is_typed` is for code with no file that the user wrote, such as that of `-c`.
    pub fn covers(&self, file: &File, is_typed: bool, module: &str, qualname: &str) -> bool {
        let any = |patterns: &[Pattern]| {
            patterns.iter().any(|pattern| pattern.covers(file, module, qualname))
        };
        let has_source = file.path.is_some() || is_typed;
        has_source
            && (self.uses_default && !file.is_library || any(&self.include))
            && !any(&self.exclude)
    }

    /// Whether code from this file could be selected at all, which spares reading its names.
    pub fn rules_out(&self, file: &File) -> bool {
        file.is_library && self.include.is_empty()
    }
}
