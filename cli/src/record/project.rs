//! A project's settings: `[tool.ttd]` in `pyproject.toml`.

use std::path::Path;
use std::{env, fs};

use anyhow::{Context, Result, anyhow, ensure};
use encoding_rs::{Encoding, UTF_8};
use serde::Deserialize;
use ttd_format::trace::Names;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Project {
    pub include: Vec<String>,
    pub exclude: Vec<String>,
    pub only: Vec<String>,
    secret_names: Vec<String>,
    exempt_names: Vec<String>,
}

#[derive(Deserialize)]
struct Pyproject {
    tool: Option<Tools>,
}

#[derive(Deserialize)]
struct Tools {
    ttd: Option<Project>,
}

impl Project {
    /// From the nearest file that has the table, in the current directory or above.
    pub fn find() -> Result<Self> {
        let here = env::current_dir().context("cannot find the current directory")?;
        for directory in here.ancestors() {
            let file = directory.join("pyproject.toml");
            // A directory that cannot be searched fails here too, as it shows no sign of a file.
            if file.symlink_metadata().is_err() {
                continue;
            }
            let text = read(&file).with_context(|| format!("cannot read {}", file.display()))?;
            // A file that does not speak of ttd is none of its business, even if it is broken.
            if !text.contains("ttd") {
                continue;
            }
            let project =
                Self::parse(&text).with_context(|| format!("cannot use {}", file.display()))?;
            if let Some(project) = project {
                return Ok(if directory == here { project } else { project.rooted_at(directory) });
            }
        }
        Ok(Self::default())
    }

    fn parse(text: &str) -> Result<Option<Self>> {
        let project = toml::from_str::<Pyproject>(text)?.tool.and_then(|tools| tools.ttd);
        if let Some(Self { include, exclude, only, secret_names, exempt_names }) = &project {
            for pattern in
                [include, exclude, only, secret_names, exempt_names].into_iter().flatten()
            {
                globset::Glob::new(pattern)?;
            }
        }
        Ok(project)
    }

    /// A pattern may be a module's name or a path, and a path counts from the file's directory.
    fn rooted_at(mut self, directory: &Path) -> Self {
        let root = globset::escape(&directory.to_string_lossy());
        for patterns in [&mut self.include, &mut self.exclude, &mut self.only] {
            let paths = patterns.iter().map(|it| Path::new(&root).join(it).display().to_string());
            patterns.extend(Vec::from_iter(paths));
        }
        self
    }

    pub fn names(&self) -> Names {
        Names { added: self.secret_names.clone(), exempt: self.exempt_names.clone() }
    }
}

/// As UTF-8, unless a byte order mark says otherwise.
fn read(file: &Path) -> Result<String> {
    ensure!(file.metadata()?.is_file(), "it is not a file");
    let bytes = fs::read(file)?;
    let (encoding, mark) = Encoding::for_bom(&bytes).unwrap_or((UTF_8, 0));
    let (text, is_malformed) = encoding.decode_without_bom_handling(&bytes[mark..]);
    let bad_line = || text.lines().position(|line| line.contains(char::REPLACEMENT_CHARACTER));
    match is_malformed.then(bad_line).flatten() {
        Some(line) => {
            Err(anyhow!("line {} is not {}; save it as UTF-8", line + 1, encoding.name()))
        }
        None => {
            ensure!(!text.contains('\0'), "it holds zero bytes, as UTF-16 does; save it as UTF-8");
            Ok(text.into())
        }
    }
}
