//! Takes out what tells of the machine that a trace was recorded on: directories, user and host.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::path::Path;
use std::sync::LazyLock;

use regex::bytes::{Match, Regex, RegexBuilder};
use rustc_hash::FxHashSet;
use ttd_format::trace::Trace;

use crate::error::{Result, refuse};
use crate::text::characters;

/// Accounts and hosts that identify nobody, and whose names are common in programs.
const IMPERSONAL: [&str; 12] = [
    "root",
    "user",
    "admin",
    "app",
    "dev",
    "test",
    "runner",
    "ubuntu",
    "debian",
    "python",
    "nobody",
    "localhost",
];
/// A shorter name would match by chance. Inside a known directory it goes all the same.
const SHORTEST_NAME: usize = 3;

static HOME: LazyLock<regex::Regex> = LazyLock::new(|| {
    regex::Regex::new(r"^(?:(?:/var|/usr|/export)?/(?:home|Users)/[^/]+|/root\b)").expect("valid")
});
/// Finds where the path of an installed module starts to be the same on any machine.
static INSTALLED: LazyLock<regex::Regex> = LazyLock::new(|| {
    regex::Regex::new(r"^.*/((?:site|dist)-packages/.*)|^.*/lib(?:64)?/(python3[^/]*/.*)")
        .expect("valid")
});

/// What the machine that shares a trace knows of itself.
#[derive(Clone, Debug, Default)]
pub struct Identity {
    pub home: Option<String>,
    pub users: Vec<String>,
    pub host: Option<String>,
}

pub struct Privacy {
    /// Where the first process started.
    directory: String,
    /// What stands for each directory and name.
    labels: BTreeMap<String, String>,
    pattern: Option<Regex>,
    /// Names to be hidden that the program also uses as identifiers.
    identifiers: FxHashSet<String>,
}

impl Privacy {
    pub fn new(trace: &Trace, identity: &Identity) -> Result<Self> {
        let processes = || trace.processes().iter().map(|info| &info.process);
        let directory = processes().next().map_or_default(|it| it.directory.clone());
        let mut labels = directories(trace, &directory);

        let paths = processes()
            .flat_map(|process| {
                process.argv.iter().chain([&process.directory, &process.executable])
            })
            .chain(trace.codes().map(|code| &code.file));
        let homes = paths.filter_map(|path| Some(HOME.find(path)?.as_str()));
        let homes = homes.chain(identity.home.as_deref().map(|home| home.trim_end_matches('/')));
        let mut names = Vec::from_iter(identity.users.iter().map(|user| (&**user, "<ttd:user>")));
        for home in homes.filter(|home| home.starts_with('/')) {
            labels.insert(home.into(), "<ttd:home>".into());
            names.extend(
                HOME.find(home).and(home.rsplit('/').next()).map(|user| (user, "<ttd:user>")),
            );
        }
        if let Some(host) = &identity.host {
            names.extend(
                [host, host.split('.').next().unwrap_or(host)].map(|it| (it, "<ttd:host>")),
            );
        }
        names.retain(|(name, _)| name.len() >= SHORTEST_NAME && !IMPERSONAL.contains(name));
        labels.extend(names.into_iter().map(|(name, label)| (name.into(), label.into())));

        let identifiers = trace
            .codes()
            .flat_map(|code| code.names.iter().chain(code.slots.iter().map(|slot| &slot.name)))
            .flat_map(|name| name.split('_'))
            .filter(|name| labels.contains_key(*name));
        let identifiers = identifiers.map(Into::into).collect();
        Ok(Self { directory, pattern: pattern(&labels)?, labels, identifiers })
    }

    /// The text with a label, such as `<ttd:home>`, for each directory and name.
    pub fn bytes<'a>(&self, text: &'a [u8]) -> Cow<'a, [u8]> {
        self.replace(text, |_, label| label.into())
    }

    pub fn text(&self, text: &str) -> String {
        String::from_utf8_lossy(&self.bytes(text.as_bytes())).into()
    }

    /// As [`Self::bytes`], where every other byte and character must keep its place.
    pub fn masked<'a>(&self, text: &'a [u8]) -> Cow<'a, [u8]> {
        self.replace(text, mask)
    }

    /// Code objects point into a source by column, and name its variables.
    pub fn source(&self, text: &str) -> String {
        let masked = self.replace(text.as_bytes(), |found, label| {
            if self.identifiers.contains(found) { found.into() } else { mask(found, label) }
        });
        String::from_utf8_lossy(&masked).into()
    }

    /// The path of a source file, made relative.
    pub fn file(&self, path: &str) -> String {
        let installed = INSTALLED.captures(path).and_then(|found| found.get(1).or(found.get(2)));
        let within = Path::new(path).strip_prefix(&self.directory).ok().and_then(Path::to_str);
        // From a directory such as `/home`, a relative path would still spell out a home.
        let within = within.filter(|_| HOME.is_match(&self.directory) || !HOME.is_match(path));
        let path = self.text(installed.map(|found| found.as_str()).or(within).unwrap_or(path));
        path.trim_start_matches('/').into()
    }

    /// The directory that a process started in.
    pub fn directory(&self, path: &str) -> String {
        if path == self.directory { ".".into() } else { self.file(path) }
    }

    /// A command line, whose program is known by its name alone.
    pub fn command(&self, argv: &[String]) -> Vec<String> {
        let program = argv.first().and_then(|path| path.rsplit('/').next());
        let argument = |argument: &String| match self.text(argument) {
            text if text.starts_with("<ttd:cwd>/") => self.file(argument),
            text => text,
        };
        program
            .map(|name| self.text(name))
            .into_iter()
            .chain(argv.iter().skip(1).map(argument))
            .collect()
    }

    fn replace<'a>(&self, text: &'a [u8], with: impl Fn(&str, &str) -> String) -> Cow<'a, [u8]> {
        let (mut out, mut copied) = (Vec::new(), 0);
        let matches = self.pattern.iter().flat_map(|pattern| pattern.find_iter(text));
        for found in matches.filter(|found| stands_alone(text, found)) {
            let name = String::from_utf8_lossy(found.as_bytes());
            out.extend(&text[copied..found.start()]);
            out.extend(with(&name, &self.labels[&*name]).bytes());
            copied = found.end();
        }
        if copied == 0 { text.into() } else { [&out, &text[copied..]].concat().into() }
    }
}

/// Labels the directories that the program, its interpreter and its modules lie in.
fn directories(trace: &Trace, started_in: &str) -> BTreeMap<String, String> {
    let processes = || trace.processes().iter().map(|info| &info.process);
    let prefixes =
        processes().filter_map(|process| Path::new(&process.executable).ancestors().nth(2));
    let mut roots = Vec::from_iter(processes().map(|process| Path::new(&process.directory)));
    roots.extend(trace.codes().filter_map(|code| {
        let depth =
            code.module.split('.').count() + usize::from(code.file.ends_with("/__init__.py"));
        Path::new(&code.file).ancestors().nth(depth)
    }));
    roots.sort_unstable();

    // One such as `/app` or `/usr` identifies nobody, and is common in URLs.
    let is_telling = |path: &&Path| path.is_absolute() && path.components().count() > 2;
    let mut labels = BTreeMap::<String, String>::new();
    labels.extend(
        prefixes.filter(is_telling).map(|it| (it.display().to_string(), "<ttd:python>".into())),
    );
    labels.extend(
        Some(Path::new(started_in))
            .filter(is_telling)
            .map(|_| (started_in.into(), "<ttd:cwd>".into())),
    );
    let mut number = 0;
    for root in roots.into_iter().filter(is_telling) {
        if !root.ancestors().filter_map(Path::to_str).any(|above| labels.contains_key(above)) {
            number += 1;
            labels.insert(root.display().to_string(), format!("<ttd:dir{number}>"));
        }
    }
    labels
}

fn pattern(labels: &BTreeMap<String, String>) -> Result<Option<Regex>> {
    // In falling order a path comes before those that it starts with, and so wins.
    let choices = Vec::from_iter(labels.keys().rev().map(|text| {
        let ends_in_word =
            text.starts_with('/') && text.ends_with(|c: char| c.is_ascii_alphanumeric());
        regex::escape(text) + if ends_in_word { r"(?-u:\b)" } else { "" }
    }));
    match (!choices.is_empty()).then(|| RegexBuilder::new(&choices.join("|")).build()).transpose() {
        Ok(pattern) => Ok(pattern),
        Err(_) => {
            refuse!(Limit, "the trace names too many directories for its paths to be cleaned")
        }
    }
}

/// Whether a match is more than a part of a longer word, or of a URL such as `host/root`.
fn stands_alone(text: &[u8], found: &Match<'_>) -> bool {
    let is_word = |byte: Option<&u8>| byte.is_some_and(u8::is_ascii_alphanumeric);
    let before = &text[..found.start()];
    let follows_word = is_word(before.last()) && !before.ends_with(b"\\n");
    let is_deep_path = found.as_bytes()[1..].contains(&b'/');
    is_deep_path || !(follows_word || is_word(text.get(found.end())))
}

/// As many characters and bytes as `found` has: the label if it fits, then asterisks.
fn mask(found: &str, label: &str) -> String {
    if found.is_ascii() && label.len() <= found.len() {
        return format!("{label:*<0$}", found.len());
    }
    let stars = ['*', '×', '∗', '🞶'];
    characters(found.as_bytes()).map(|character| stars[character.len() - 1]).collect()
}
