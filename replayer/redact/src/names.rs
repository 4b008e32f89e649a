//! Which names are secret-like, and which of the values under them are secrets.

use aho_corasick::AhoCorasick;
use globset::{GlobBuilder, GlobSet};
use ttd_format::trace::Names;

use crate::error::Result;

/// A shorter secret is hidden only where it is recognised, so that it does not shred the trace.
pub const SHORTEST_SOUGHT: usize = 8;
pub const LONGEST_NAME: usize = 80;

/// Each secret-like name has one of these in it.
const STEMS: &str = "pass pw secret key token auth cookie credential creds jwt bearer session";
/// Words that may also end a longer one, as in `PGPASSWORD`.
const CERTAIN: &str = "password passwd passphrase passcode secret apikey secretkey privatekey \
    accesskey authkey accesstoken authtoken authorization cookie credential";
const DOUBTFUL: &str = "token pass pw pwd jwt bearer sessionid csrftoken";
const BEFORE_KEY: &str = "api private access signing encryption auth license master account ssh";
const BEFORE_TOKEN: &str = "api access auth oauth refresh bearer session csrf bot private security";
/// A later word by which a name is about a secret, and does not hold one.
const ABOUT: &str = "file filename path dir url uri endpoint name names field fields type kind ok \
    valid len length count size prompt label message msg error hint help policy pattern regex re \
    format prefix method mode scheme backend class sock domain required enabled env var id ids \
    expiry expires arn provider validators hashers model user username host jar samesite";

/// How much a name says of the text under it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Suspicion {
    /// It is a secret if it looks like one: `token` is also a lexer's word.
    IfOpaque,
    IfLong,
    Always,
}

impl Suspicion {
    pub fn covers(self, value: &[u8]) -> bool {
        match self {
            Self::Always => !value.trim_ascii().is_empty(),
            Self::IfLong => value.len() >= SHORTEST_SOUGHT,
            Self::IfOpaque => is_opaque(value),
        }
    }
}

fn is_opaque(value: &[u8]) -> bool {
    let has = |test: fn(&u8) -> bool| value.iter().any(test);
    let shortest = match () {
        () if has(u8::is_ascii_digit) => SHORTEST_SOUGHT,
        () if value.contains(&b'-') => 12,
        () if !value.contains(&b'_') => 20,
        () => 32,
    };
    value.len() >= shortest
        && has(u8::is_ascii_alphabetic)
        && value.iter().all(|byte| byte.is_ascii_graphic() && !b"\"'()<>[]{}".contains(byte))
        && !value.starts_with(b"/")
}

pub fn is_name_byte(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || b"_-".contains(byte)
}

fn is_among(list: &str, word: &str) -> bool {
    list.split(' ').any(|listed| listed == word)
}

/// Splits at punctuation, digits and the humps of camel case.
fn words(name: &[u8]) -> Vec<String> {
    let parts = name.split(|byte| !byte.is_ascii_alphabetic());
    let humps = parts.flat_map(|part| {
        part.chunk_by(|one, next| !(one.is_ascii_lowercase() && next.is_ascii_uppercase()))
    });
    humps.map(|word| String::from_utf8_lossy(word).to_lowercase()).collect()
}

/// Whether a value is no more than a word such as `password`, which programs are full of.
pub fn is_stock_word(value: &[u8]) -> bool {
    let letters = value.iter().filter(|byte| !b"_-".contains(byte));
    value.len() < 20
        && is_among(CERTAIN, &String::from_iter(letters.map(|b| b.to_ascii_lowercase() as char)))
}

pub struct Rules {
    pub names: Names,
    /// Finds the places in a text that may be part of a secret-like name.
    pub stems: AhoCorasick,
    added: GlobSet,
    exempt: GlobSet,
}

impl Rules {
    pub fn new(names: Names) -> Result<Self> {
        let set = |patterns: &[String]| {
            let globs =
                patterns.iter().map(|it| GlobBuilder::new(it).case_insensitive(true).build());
            GlobSet::new(globs.collect::<Result<Vec<_>, _>>()?)
        };
        let literals =
            names.added.iter().flat_map(|pattern| pattern.split(|c| "*?[]{},".contains(c)));
        let stems = STEMS.split(' ').chain(literals.filter(|literal| !literal.is_empty()));
        Ok(Self {
            stems: AhoCorasick::builder().ascii_case_insensitive(true).build(stems)?,
            added: set(&names.added)?,
            exempt: set(&names.exempt)?,
            names,
        })
    }

    pub fn of_name(&self, name: &[u8]) -> Option<Suspicion> {
        if name.len() > LONGEST_NAME || !self.stems.is_match(name) {
            return None;
        }
        let text = str::from_utf8(name).ok()?;
        if self.exempt.is_match(text) {
            return None;
        }
        if self.added.is_match(text) {
            return Some(Suspicion::Always);
        }
        if !name.iter().all(|byte| is_name_byte(byte) || *byte == b'.') {
            return None;
        }
        let (mut suspicion, mut before) = (None, "");
        for word in &words(name) {
            let singular = word.strip_suffix('s').unwrap_or(word);
            suspicion = if CERTAIN.split(' ').any(|certain| singular.ends_with(certain))
                || singular == "key" && is_among(BEFORE_KEY, before)
                || word == "token" && is_among(BEFORE_TOKEN, before)
            {
                Some(Suspicion::Always)
            } else if is_among("auth creds", word) {
                suspicion.max(Some(Suspicion::IfLong))
            } else if is_among(DOUBTFUL, word) || before == "session" && is_among("id key", word) {
                suspicion.max(Some(Suspicion::IfOpaque))
            } else {
                suspicion.filter(|_| !is_among(ABOUT, word))
            };
            before = word;
        }
        suspicion
    }

    /// No lexer keeps its tokens in the environment, nor a dict its keys, so more names count.
    pub fn covers_variable(&self, name: &[u8], value: &[u8]) -> bool {
        let is_key =
            name.ends_with(b"_KEY") && !self.exempt.is_match(&*String::from_utf8_lossy(name));
        match self.of_name(name) {
            Some(Suspicion::Always) => true,
            Some(_) => !value.starts_with(b"/"),
            None => is_key && is_opaque(value),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tells_secret_names_from_ordinary_ones() {
        let rules = Rules::new(Names::default()).unwrap();
        let secret = "password PGPASSWORD db_password2 X-Api-Key apiKey AWS_SECRET_ACCESS_KEY \
            Set-Cookie HTTP_AUTHORIZATION _secret_value refreshToken --password api_keys authkey";
        for name in secret.split(' ') {
            assert_eq!(rules.of_name(name.as_bytes()), Some(Suspicion::Always), "{name}");
        }
        let ordinary = "key keys sort_key password_ok max_tokens tokenizer SSH_AUTH_SOCK author \
            password_file token_type passed secretary OLDPWD";
        for name in ordinary.split(' ') {
            assert_eq!(rules.of_name(name.as_bytes()), None, "{name}");
        }
    }
}
