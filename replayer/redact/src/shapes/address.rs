//! Credentials before the `@` of a URL or a connection string.

use std::ops::Range;

use super::line;
use crate::claim::Claim;
use crate::looks;

/// How far credentials are followed.
const LONGEST: usize = 1024;

pub type Credentials = [Option<(Range<usize>, Claim)>; 2];

fn ends_authority(byte: &u8) -> bool {
    b"/?#".contains(byte)
}

/// The user and the password of the URL whose `://` is at `at`.
pub fn in_url(text: &[u8], at: usize) -> Credentials {
    let start = at + "://".len();
    let rest = &text[start..text.len().min(start + LONGEST)];
    let first = rest.iter().position(|byte| b":/?#[; \n".contains(byte)).unwrap_or(rest.len());
    let (user, has_colon) = (&rest[..first], rest.get(first) == Some(&b':'));
    let password = has_colon.then(|| password(text, at, &rest[first + 1..])).flatten();
    let user_end = match password {
        Some(_) => Some(first),
        None => memchr::memrchr(b'@', user),
    };
    let password_at = start + first + 1;
    [
        user_end.map(|end| (start..start + end, Claim::IfRandom)),
        password.map(|length| (password_at..password_at + length, Claim::Secret)),
    ]
}

/// The length of the password that `rest` starts with. It may have `@` or `/` in it, unescaped.
fn password(text: &[u8], scheme_end: usize, rest: &[u8]) -> Option<usize> {
    memchr::memchr(b'@', rest)?;
    let quote = line::open_quote(text, scheme_end);
    let is_in_url = |byte: &&u8| !byte.is_ascii_whitespace() && Some(**byte) != quote;
    let mut rest = &rest[..rest.iter().take_while(is_in_url).count()];
    if let Some(next_url) = memchr::memmem::find(rest, b"://") {
        rest = &rest[..next_url];
    }
    let mut found = None;
    for end in memchr::memchr_iter(b'@', rest) {
        let is_host = |byte: &&u8| byte.is_ascii_alphanumeric() || b"_-.:[]".contains(byte);
        let host = &rest[end + 1..][..rest[end + 1..].iter().take_while(is_host).count()];
        let after = rest.get(end + 1 + host.len());
        // A query may have an e-mail address in it.
        if found.is_some_and(|earlier| {
            rest[earlier..end].contains(&b'?') && rest[earlier..end].contains(&b'=')
        }) {
            break;
        }
        found = Some(end);
        let is_plainly_host = host.contains(&b'.') || host.contains(&b':') || host == b"localhost";
        if is_plainly_host && !looks::is_random(host) && after.is_none_or(ends_authority) {
            break;
        }
    }
    let password = &rest[..found?];
    let digits = password.iter().take_while(|byte| byte.is_ascii_digit()).count();
    let is_port = (1..=5).contains(&digits)
        && password.get(digits).is_some_and(|next| ends_authority(next) || *next == b';');
    let is_web = [&b"http"[..], b"https"].iter().any(|it| text[..scheme_end].ends_with(it));
    (!is_port || !is_web && !password.contains(&b'=') && looks::is_random(password))
        .then_some(password.len())
}

/// The passwords in addresses such as `app:…@tcp(db)/shop`.
pub fn without_scheme(text: &[u8]) -> impl Iterator<Item = (Range<usize>, Claim)> {
    memchr::memchr_iter(b'@', text).filter_map(|at| before_at_sign(text, at))
}

fn before_at_sign(text: &[u8], at: usize) -> Option<(Range<usize>, Claim)> {
    // A host, or Oracle's `//` or `(DESCRIPTION=`.
    let is_host = |byte: &u8| byte.is_ascii_alphanumeric() || b"-.:/(".contains(byte);
    text.get(at + 1..at + 4).filter(|host| host.iter().all(is_host))?;
    let is_part = |byte: &&u8| **byte > b' ' && !b"\"'".contains(byte);
    let start = at - text[..at].iter().rev().take(128).take_while(is_part).count();
    let (before, after) = (&text[start..at], &text[at + 1..]);
    let colon = memchr::memchr(b':', before)?;
    if let Some(driver) = memchr::memmem::find(before, b":thin:") {
        let slash = driver + memchr::memchr(b'/', &before[driver..])?;
        return Some((start + slash + 1..at, Claim::Secret));
    }
    if memchr::memmem::find(before, b"://").is_some() || before[..colon].ends_with(b"mailto") {
        return None;
    }
    let is_go = after.starts_with(b"tcp(") || after.starts_with(b"unix(");
    let is_login = |byte: &u8| looks::is_word_byte(*byte) || b"-.=@".contains(byte);
    // An image's tag and digest look the same.
    let is_address = after.first().is_some_and(u8::is_ascii_alphanumeric)
        && !after.starts_with(b"sha256:")
        && colon > 0
        && before[..colon].iter().all(is_login)
        && before.is_ascii();
    let claim = if is_go { Claim::Secret } else { Claim::IfRandom };
    (is_go || is_address).then_some((start + colon + 1..at, claim))
}
