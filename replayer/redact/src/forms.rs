//! The other texts that give a secret away: what it decodes to, its parts, and its respellings.

use crate::claim::{Claim, Reach};
use crate::encodings::{Base, unescapings};
use crate::looks;

/// A longer secret is sought in parts of this size, which bounds the cost of the search.
const PART: usize = 4096;

pub struct Form {
    pub text: Vec<u8>,
    pub reach: Reach,
    /// It is the secret itself, which was found escaped.
    pub is_same: bool,
}

/// What a program may make of a secret by parsing it.
pub fn of(secret: &[u8], claim: Claim) -> Vec<Form> {
    let (claim, mut forms) = (claim.min(Claim::Secret), Vec::new());
    let mut add = |text: &[u8], claim: Claim, is_same| {
        let reach = claim.reach(text).filter(|reach| *reach > Reach::There && text != secret);
        forms.extend(reach.map(|reach| Form { text: text.to_vec(), reach, is_same }));
    };
    let is_text = str::from_utf8(secret).is_ok();
    for (depth, layer) in unescapings(secret).enumerate().take_while(|_| is_text) {
        add(layer.bytes.trim_ascii(), claim, depth == 0);
    }
    // In a form, `+` is a space. In base64 it is not.
    if secret.contains(&b'+') && !(secret.len() >= 32 && Base::Base64.is_all_of(secret)) {
        let spaced = replaced(secret, b"+", b" ");
        add(&unescapings(&spaced).next().map_or(spaced.clone(), |it| it.bytes), claim, false);
    }
    for (plain, spelling) in QUOTINGS {
        add(&replaced(secret, spelling, plain), claim, false);
    }
    if Base::Base64.is_all_of(secret) && secret.len() <= PART {
        let decoded = Base::Base64.decode(secret);
        match memchr::memchr(b':', &decoded).filter(|_| !decoded.starts_with(b"{")) {
            _ if !looks::is_printable(decoded.trim_ascii_end()) => {}
            // HTTP's Basic scheme, in which the user may be a token.
            Some(colon) => {
                add(&decoded[..colon], Claim::IfRandom, false);
                add(&decoded[colon + 1..], claim.max(Claim::Secret), false);
            }
            None => add(decoded.trim_ascii_end(), claim, false),
        }
    }
    // A program takes apart a header of cookies, a login, or a file of several lines.
    let is_separator = |byte: &u8| byte.is_ascii_whitespace() || b";,&=:|\"'".contains(byte);
    let parts = || secret.split(is_separator).filter(|part| is_text && !part.is_empty());
    let (is_web_key, mut name) = (parts().any(|part| part == looks::WEB_KEY_TYPE), &b""[..]);
    for part in parts() {
        if !(is_web_key && looks::is_public_member(name)) {
            add(part, Claim::IfRandom, false);
        }
        name = part;
    }
    forms
}

/// How SQL, CSV, ODBC and the shell write a character that would end a string.
const QUOTINGS: [(&[u8], &[u8]); 5] =
    [(b"'", b"''"), (b"\"", b"\"\""), (b"}", b"}}"), (b"'", b"'\"'\"'"), (b"'", b"'\\''")];

fn replaced(text: &[u8], old: &[u8], new: &[u8]) -> Vec<u8> {
    let (mut result, mut done) = (Vec::new(), 0);
    for at in memchr::memmem::find_iter(text, old) {
        result.extend([&text[done..at], new].concat());
        done = at + old.len();
    }
    result.extend(&text[done..]);
    result
}

/// Visits the texts by which a secret is sought: itself, and the spellings that no decoding undoes.
pub fn each_pattern(secret: &[u8], mut visit: impl FnMut(&[u8])) {
    let changes = QUOTINGS.into_iter().chain([(&b" "[..], &b"+"[..])]);
    let changes = changes.filter(|(plain, _)| secret.len() <= PART && secret.contains(&plain[0]));
    changes.for_each(|(plain, spelling)| visit(&replaced(secret, plain, spelling)));
    for start in (0..secret.len()).step_by(PART) {
        let end = secret.len().min(start + PART);
        visit(&secret[end.saturating_sub(PART)..end]);
    }
}
