//! What a name says of the value under it.

use aho_corasick::AhoCorasick;
use globset::{GlobBuilder, GlobSet};
use ttd_format::trace::Names;

use crate::claim::{Claim, is_stock};
use crate::error::Result;
use crate::looks::{self, is_among, words};

pub const LONGEST_NAME: usize = 80;

/// Each secret-like name has one of these in it.
const STEMS: &str = "pass pw secret key token auth cookie credential creds jwt bearer session";

/// Words for a secret. They may end a longer one, as in `PGPASSWORD`.
const SECRET: [&str; 13] = [
    "password",
    "passwd",
    "passphrase",
    "passcode",
    "secret",
    "apikey",
    "secretkey",
    "privatekey",
    "accesskey",
    "authkey",
    "accesstoken",
    "authtoken",
    "apitoken",
];
/// The same, but only as whole words.
const SHORT_SECRET: &str = "pw pwd dbpass dbpwd requirepass masterauth rootpw bindpw getpass";
/// Words that make a secret of `key`, `token` or `pass` after them.
const BEFORE_KEY: &str = "access account api app auth client consumer decryption encryption \
    fernet hmac jwt license master private secret shared signing ssh subscription";
const BEFORE_TOKEN: &str = "access api auth bearer bot csrf oauth private refresh secret security \
    session";
const BEFORE_PASS: &str = "admin auth database db email ftp imap key ldap login mail mongo mysql \
    pg postgres proxy rabbitmq redis root smtp ssh store user";
/// Words after which a `key` is one that things are looked up by.
const BEFORE_PLAIN_KEY: &str = "by cache cached dict foreign group hash idempotency index item \
    lookup map meta node object partition primary pub public publishable range routing row s sort \
    stash unique";
/// Words after which the rest of a name is counted, as in `max_tokens`.
const COUNTING: &str = "max min n num";
/// A later word that leaves a secret a secret.
const STILL_SECRET: &str = "again b base bytes clear confirm confirmation data dev hex live new \
    old plain plaintext prod production raw repeat staging str string test text val value";
/// A last word by which a name is about a secret, or beside one, and does not hold one.
const ABOUT: &str = "algorithm arn backend class count database dir domain email enabled encoding \
    endpoint env error expires expiry field file filename format gecos hasher help hint host \
    hostname id jar kind label len length login message method mode model msg name ok path pattern \
    policy port prefix prompt provider re realm regex region required samesite scheme scope shell \
    sig signature site size sock type uri url user username valid validator var version";
/// The last words of a pair's two halves, as in `{"name": "DB_PASSWORD", "value": …}`.
const LABEL: &str = "field header name variable";
const VALUE: &str = "val value";

/// What one key or attribute is to the object that has it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Sense {
    Claims(Claim),
    /// It may hold the name of the object's [`Self::Value`].
    Label,
    /// A label in a pair, and a secret in an object of credentials.
    Key,
    Value,
    /// A fact such as the user or the host.
    About,
    Plain,
}

pub fn is_name_byte(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || b"_-.".contains(byte)
}

fn ends_in(word: &[u8], end: &str) -> bool {
    word.len()
        .checked_sub(end.len())
        .is_some_and(|at| word[at..].eq_ignore_ascii_case(end.as_bytes()))
}

fn singular(word: &[u8]) -> &[u8] {
    word.strip_suffix(b"s").or(word.strip_suffix(b"S")).unwrap_or(word)
}

fn is_about(word: &[u8]) -> bool {
    is_among(ABOUT, word) || is_among(ABOUT, singular(word))
}

/// What a word claims by itself and the one before it.
fn of_word(before: &[u8], word: &[u8]) -> Option<Claim> {
    let is = |list| is_among(list, word);
    let follows = |list| is_among(list, before);
    let singular = singular(word);
    let secret = if singular.len() < word.len() { Claim::Secrets } else { Claim::Secret };
    Some(match () {
        () if SECRET.iter().any(|end| ends_in(singular, end)) => secret,
        () if is(SHORT_SECRET) || is("pass") && follows(BEFORE_PASS) => Claim::Secret,
        () if is("key keys") && follows(BEFORE_KEY) => secret,
        () if is("token tokens") && follows(BEFORE_TOKEN) => secret,
        () if is("auth creds") || ends_in(singular, "credential") => Claim::Likely,
        () if ends_in(singular, "authorization") || ends_in(singular, "cookie") => Claim::Near,
        () if ends_in(word, "token") || is("pass jwt bearer sessionid") => Claim::IfOpaque,
        () if is("id key") && follows("session") => Claim::IfOpaque,
        () if is("tokens") || is("id") && follows("secret") => Claim::IfRandom,
        () if is("key") && !before.is_empty() && !follows(BEFORE_PLAIN_KEY) => Claim::IfRandom,
        () => return None,
    })
}

/// The last words count most: `user_password` holds one, and `password_file` does not.
fn of_words(name: &[u8]) -> Option<Claim> {
    let (mut claim, mut before) = (None::<Claim>, &b""[..]);
    for word in words(name) {
        let weakened = claim.map(|claim| match claim {
            Claim::Near | Claim::Secret | Claim::Secrets => Claim::Near,
            _ => Claim::IfRandom,
        });
        claim = match of_word(before, word) {
            Some(_) if is_among(COUNTING, before) => None,
            Some(own) => weakened.max(Some(own)),
            None if claim.is_none() || is_about(word) => None,
            None if is_among(STILL_SECRET, word) => claim,
            None => weakened,
        };
        before = word;
    }
    claim
}

/// A random text may have a word such as `Pw` in it.
fn is_by_chance(name: &[u8]) -> bool {
    !name.iter().any(|byte| b"_-.".contains(byte))
        && looks::is_random(name)
        && words(name).all(|word| word.len() < 5 || of_word(b"", word).is_none())
}

pub struct Rules {
    pub names: Names,
    /// Each secret-like name has one of these in it, in some case.
    pub stems: Vec<String>,
    stem_finder: AhoCorasick,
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
        let stems = Vec::from_iter(stems.map(String::from));
        Ok(Self {
            stem_finder: AhoCorasick::builder().ascii_case_insensitive(true).build(&stems)?,
            stems,
            added: set(&names.added)?,
            exempt: set(&names.exempt)?,
            names,
        })
    }

    pub fn of_name(&self, name: &[u8]) -> Option<Claim> {
        if name.len() > LONGEST_NAME || !self.stem_finder.is_match(name) {
            return None;
        }
        let text = str::from_utf8(name).ok()?;
        if !self.exempt.is_empty() && self.exempt.is_match(text) {
            return None;
        }
        if !self.added.is_empty() && self.added.is_match(text) {
            return Some(Claim::Secret);
        }
        let has_only =
            |others: &[u8]| name.iter().all(|byte| is_name_byte(byte) || others.contains(byte));
        match () {
            // No variable has this name, so it is no compiler's pass.
            () if name == b"pass" => Some(Claim::Likely),
            () if has_only(b"[]") => of_words(name).filter(|_| !is_by_chance(name)),
            // `API key` and `/prod/db/password` may be names, or a message and a route.
            () if has_only(b" /:") => of_words(name).min(Some(Claim::IfRandom)),
            () => None,
        }
    }

    pub fn sense(&self, name: &[u8]) -> Sense {
        if let Some(claim) = self.of_name(name) {
            // `ParameterKey` is a label as well.
            let is_key = claim == Claim::IfRandom && ends_in(name, "parameterkey");
            return if is_key { Sense::Key } else { Sense::Claims(claim) };
        }
        match words(name.get(..LONGEST_NAME).unwrap_or(name)).last() {
            Some(word) if is_among(LABEL, word) => Sense::Label,
            Some(word) if is_among(VALUE, word) => Sense::Value,
            Some(word) if is_among("key", word) && words(name).count() == 1 => Sense::Key,
            Some(word) if is_about(word) => Sense::About,
            _ => Sense::Plain,
        }
    }

    /// No lexer keeps its tokens in the environment, so names count for more there.
    pub fn of_variable(&self, name: &[u8], value: &[u8]) -> Option<Claim> {
        match self.of_name(name)? {
            Claim::IfRandom | Claim::Near | Claim::Likely if !looks::is_opaque(value) => {
                Some(Claim::IfRandom)
            }
            _ => Some(Claim::Secret),
        }
    }
}

/// What a secret-like name claims of the text next to it, which may be its value or another name.
pub fn of_neighbour(name: &[u8], claim: Claim, next: &[u8]) -> Option<Claim> {
    if name.starts_with(b"-") {
        let is_option = next.starts_with(b"--") || next.starts_with(b"-") && next.len() <= 2;
        return (!is_option).then_some(claim);
    }
    let is_upper = |text: &[u8]| !text.iter().any(u8::is_ascii_lowercase);
    let is_title = |text: &[u8]| text.first().is_some_and(u8::is_ascii_uppercase);
    // As in `password2`.
    let stem = next.strip_suffix(b"1").or(next.strip_suffix(b"2")).unwrap_or(next);
    let is_name = looks::is_plain_word(stem)
        && (is_stock(stem)
            || words(stem).last().is_some_and(is_about)
            || is_title(name) && is_title(stem) && is_upper(name) == is_upper(stem));
    (!is_name).then_some(claim)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_name_claims_what_its_words_say() {
        let rules = Rules::new(Names::default()).unwrap();
        let secret = "password PGPASSWORD db_password2 X-Api-Key apiKey AWS_SECRET_ACCESS_KEY \
            _secret_value refreshToken --password authkey DB_PASS pwd user[password] \
            spring.datasource.password Ocp-Apim-Subscription-Key SECRET_KEY_BASE";
        let ordinary = "key keys sort_key password_ok max_tokens tokenizer SSH_AUTH_SOCK author \
            password_file token_type passed secretary OLDPWD public_key AWS_ACCESS_KEY_ID";
        for (names, claim) in [
            (secret, Some(Claim::Secret)),
            ("api_keys passwords", Some(Claim::Secrets)),
            ("auth credentials", Some(Claim::Likely)),
            ("Set-Cookie HTTP_AUTHORIZATION password_strength", Some(Claim::Near)),
            ("token next_token first_pass session_id", Some(Claim::IfOpaque)),
            ("STRIPE_KEY tokens django.contrib.auth.views", Some(Claim::IfRandom)),
            (ordinary, None),
        ] {
            for name in names.split(' ') {
                assert_eq!(rules.of_name(name.as_bytes()), claim, "{name}");
            }
        }
    }

    #[test]
    fn a_list_of_names_is_not_a_pair() {
        let claim =
            |name: &str, next: &str| of_neighbour(name.as_bytes(), Claim::Secret, next.as_bytes());
        for (name, next) in
            [("password1", "password2"), ("SECRET_KEY", "DEBUG"), ("--password", "-p")]
        {
            assert_eq!(claim(name, next), None, "{next}");
        }
        assert_eq!(claim("DB_PASSWORD", "postgres"), Some(Claim::Secret));
        assert_eq!(claim("password", "swordfish"), Some(Claim::Secret));
    }
}
