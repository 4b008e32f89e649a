//! Works out the command that runs the program.

use std::env;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, anyhow, ensure};

use super::Options;

pub fn command(options: &Options) -> Result<Command> {
    let mut command = Command::new(options.python.clone().unwrap_or_else(default_python));
    let mut arguments = options.script.as_slice();
    if !options.module.is_empty() {
        command.arg("-m").args(&options.module);
    } else if !options.code.is_empty() {
        command.arg("-c").args(&options.code);
    } else if let Some((script, rest)) = options.script.split_first()
        && script != "-"
    {
        let script = Path::new(script);
        match (console_script(script, options), &options.python) {
            (Some(found), None) => (command, arguments) = (Command::new(found), rest),
            (Some(found), Some(_)) => {
                ensure!(
                    starts_as_python(&found),
                    "{} is not a Python script, so --python cannot run it; try -m MODULE",
                    found.display()
                );
                command.arg(found);
                arguments = rest;
            }
            (None, _) => {
                script.metadata().map_err(|error| {
                    anyhow!(
                        "cannot open the script {}: {error}; give a Python file, a command on \
                         PATH, or -m MODULE",
                        script.display()
                    )
                })?;
            }
        }
        if script.as_os_str().as_encoded_bytes().starts_with(b"-") && script.exists() {
            command.arg("--");
        }
    }
    command.args(arguments);
    Ok(command)
}

/// The interpreter of the active virtual or conda environment, if there is one.
fn active_python() -> Option<PathBuf> {
    let prefixes = ["VIRTUAL_ENV", "CONDA_PREFIX"].into_iter().filter_map(env::var_os);
    prefixes
        .filter(|prefix| !prefix.is_empty())
        .map(|prefix| Path::new(&prefix).join("bin/python"))
        .find(|python| python.exists())
}

fn default_python() -> PathBuf {
    active_python().unwrap_or_else(|| "python3".into())
}

/// The command that a bare name stands for, unless Python could run the name as it is. The
/// chosen interpreter's own scripts come before PATH.
fn console_script(name: &Path, options: &Options) -> Option<PathBuf> {
    let is_runnable = name.exists() && (!name.is_dir() || name.join("__main__.py").exists());
    if is_runnable || name.as_os_str().as_encoded_bytes().contains(&b'/') {
        return None;
    }
    let python = options.python.clone().or_else(active_python);
    let beside = python.as_deref().and_then(Path::parent).filter(|bin| bin.is_dir());
    let path = env::var_os("PATH").unwrap_or_default();
    let directories = beside.map(Path::to_owned).into_iter().chain(env::split_paths(&path));
    directories.map(|directory| directory.join(name)).find(|file| super::os::is_executable(file))
}

/// Looks past the first line, because pip starts a script through `sh` if its interpreter's path
/// is long or has spaces.
fn starts_as_python(script: &Path) -> bool {
    let mut start = Vec::new();
    let read = File::open(script).and_then(|file| file.take(1024).read_to_end(&mut start));
    let start = String::from_utf8_lossy(&start);
    read.is_ok() && start.starts_with("#!") && start.lines().take(2).any(|l| l.contains("python"))
}
