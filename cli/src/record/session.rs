//! The private directory through which an interpreter finds the recorder and the collector.

use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result, anyhow};
use ttd_ring::{RECORDER_LINK, Settings, search_path};

use super::os;

const BOOTSTRAP: &str = include_str!("../../../recorder/python/ttd/_bootstrap.py");
const BUILT_EXTENSION: &str = "libttd_recorder.so";
const INSTALLED_EXTENSION: &str = "ttd/_recorder.abi3.so";

pub struct Session(os::PrivateDirectory);

impl Session {
    pub fn create(settings: &Settings) -> Result<Self> {
        let executable = env::current_exe().context("cannot find ttd's own executable")?;
        let extension = find_extension(&executable).ok_or_else(|| {
            anyhow!(
                "cannot find the recorder that belongs with {}; reinstall ttd-debugger, or in a \
                 checkout run `cargo build --workspace`",
                executable.display()
            )
        })?;
        let create = || {
            let directory = os::PrivateDirectory::create()?;
            fs::write(directory.path().join("sitecustomize.py"), BOOTSTRAP)?;
            os::symlink(&extension, directory.path().join(RECORDER_LINK))?;
            // By removing this, the bootstrap learns that it is in the program itself.
            fs::create_dir(directory.path().join(format!("child-of-{}", std::process::id())))?;
            settings.store(directory.path()).map(|()| Self(directory))
        };
        create().context("cannot make a working directory; point TMPDIR at one with free space")
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    /// Makes the next interpreter load the bootstrap. Call it before starting any thread.
    pub fn enter(&self) {
        let own = env::var_os("PYTHONPATH");
        let value = search_path(self.path(), own.as_deref().map(OsStrExt::as_bytes));
        os::set_variable("PYTHONPATH", &OsString::from_vec(value));
    }

    /// Whether the bootstrap turned the interpreter down, which it has then said itself.
    pub fn was_refused(&self) -> bool {
        self.path().join("refused").exists()
    }
}

/// Looks beside the executable, as cargo leaves it; then in the prefix, as `pip install --target`
/// does; then in the prefix's site directories.
fn find_extension(executable: &Path) -> Option<PathBuf> {
    let bin = executable.parent()?;
    let prefix = bin.parent().unwrap_or(bin);
    let libraries = ["lib", "lib64"].into_iter().filter_map(|lib| prefix.join(lib).read_dir().ok());
    let installed = libraries
        .flatten()
        .flatten()
        .filter(|entry| entry.file_name().as_encoded_bytes().starts_with(b"python"))
        .flat_map(|python| ["site-packages", "dist-packages"].map(|site| python.path().join(site)))
        .map(|site| site.join(INSTALLED_EXTENSION));
    let direct = [bin.join(BUILT_EXTENSION), prefix.join(INSTALLED_EXTENSION)];
    // Pythons that share a prefix share `bin`, so the executable is the latest install's.
    direct.into_iter().find(|file| file.exists()).or_else(|| {
        let dated =
            installed.filter_map(|file| Some((file.metadata().ok()?.modified().ok()?, file)));
        dated.max().map(|(_, file)| file)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_the_extension_in_each_layout() {
        for place in [
            "bin/libttd_recorder.so",
            "ttd/_recorder.abi3.so",
            "lib/python3.13/site-packages/ttd/_recorder.abi3.so",
            "lib64/python3.11/site-packages/ttd/_recorder.abi3.so",
            "lib/python3.12/dist-packages/ttd/_recorder.abi3.so",
        ] {
            let prefix = tempfile::tempdir().unwrap();
            let (executable, extension) =
                (prefix.path().join("bin/ttd"), prefix.path().join(place));
            assert_eq!(find_extension(&executable), None);
            fs::create_dir_all(extension.parent().unwrap()).unwrap();
            fs::write(&extension, "").unwrap();
            assert_eq!(find_extension(&executable), Some(extension));
        }
    }
}
