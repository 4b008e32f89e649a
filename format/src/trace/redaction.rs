//! What a trace says of its own secrets.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Redaction {
    /// The trace was recorded with `--no-redact`.
    #[default]
    Off,
    /// The recording is under way or was killed, so the file may hold secrets.
    Unfinished(Pending),
    /// How many distinct secrets of each kind were removed.
    Finished(BTreeMap<SecretKind, u32>),
}

impl Redaction {
    /// A later entry overrides an earlier, but adds to the secrets that it listed.
    pub(super) fn update(&mut self, later: Self) {
        match (self, later) {
            (Self::Unfinished(pending), Self::Unfinished(later)) => {
                pending.names = later.names;
                pending.touched.extend(later.touched);
                pending.found.extend(later.found);
            }
            (earlier, later) => *earlier = later,
        }
    }
}

/// What it takes to finish a redaction on another day.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pending {
    pub names: Names,
    /// Those of the environment's secrets that the file holds anyway.
    pub touched: Vec<Vec<u8>>,
    /// Other secrets, whose names may be dropped with the oldest steps.
    #[serde(default)]
    pub found: Vec<(SecretKind, Vec<u8>)>,
}

/// A project's changes to which names are secret-like, as globs.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Names {
    pub added: Vec<String>,
    pub exempt: Vec<String>,
}

/// How a secret was recognised.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SecretKind {
    Environment,
    PrivateKey,
    Token,
    UrlPassword,
    Named,
    /// The user named it.
    Requested,
    /// It was the answer to `getpass`.
    Typed,
}

impl fmt::Display for SecretKind {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Environment => "from the environment",
            Self::PrivateKey => "in a private key",
            Self::Token => "shaped like a token",
            Self::UrlPassword => "in a URL",
            Self::Named => "under a secret-like name",
            Self::Requested => "on request",
            Self::Typed => "typed at a prompt",
        })
    }
}

/// One line for a person.
impl fmt::Display for Redaction {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Off => formatter.write_str("off, so the trace may hold secrets"),
            Self::Unfinished(_) => formatter.write_str("unfinished, so the trace may hold secrets"),
            Self::Finished(counts) if counts.is_empty() => {
                formatter.write_str("none recognised, which does not prove that it holds no secret")
            }
            Self::Finished(counts) => {
                let kinds = counts.iter().map(|(kind, count)| format!("{count} {kind}"));
                write!(formatter, "secrets removed: {}", Vec::from_iter(kinds).join(", "))
            }
        }
    }
}
