//! What `ttd record` tells the processes that it records.

use std::path::{Path, PathBuf};
use std::{fs, io};

use serde::{Deserialize, Serialize};

const FILE: &str = "settings";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Settings {
    pub include: Vec<String>,
    pub exclude: Vec<String>,
    pub only: Vec<String>,
    /// Where `ttd record` was started, for relative patterns.
    #[serde(with = "any_path")]
    pub directory: PathBuf,
    /// A container is cut after this many items.
    pub max_items: usize,
    /// A text is cut after this many bytes.
    pub max_text: usize,
    /// The most bytes that the trace may take.
    pub max_size: u64,
    /// The values in copies of the environment are logged like any other.
    pub keeps_environment: bool,
    pub collector_pid: u32,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            include: Vec::new(),
            exclude: Vec::new(),
            only: Vec::new(),
            directory: PathBuf::new(),
            max_items: 100_000,
            max_text: 1 << 20,
            max_size: 1_000_000_000,
            keeps_environment: false,
            collector_pid: 0,
        }
    }
}

impl Settings {
    pub fn load(session: &Path) -> io::Result<Self> {
        rmp_serde::from_slice(&fs::read(session.join(FILE))?).map_err(io::Error::other)
    }

    pub fn store(&self, session: &Path) -> io::Result<()> {
        fs::write(session.join(FILE), rmp_serde::to_vec(self).map_err(io::Error::other)?)
    }
}

/// serde refuses a path that is not UTF-8, but takes any `OsString`.
mod any_path {
    use std::ffi::OsString;
    use std::path::{Path, PathBuf};

    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    pub fn serialize<S: Serializer>(path: &Path, serializer: S) -> Result<S::Ok, S::Error> {
        path.as_os_str().serialize(serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<PathBuf, D::Error> {
        OsString::deserialize(deserializer).map(PathBuf::from)
    }
}
