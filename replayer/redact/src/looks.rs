//! What a text looks like, whatever its name.

/// The evidence, in bits, at which a text is taken to be random.
const ENOUGH: f32 = 12.0;
/// Chance makes too many shorter texts look random.
pub(crate) const SHORTEST_RANDOM: usize = 8;

/// For each letter and the one after it, 3 more than the bits by which that pair is likelier in
/// random letters than in words. Counted over the words of CPython 3.13's standard library.
const LETTER_PAIRS: [&[u8; 26]; 26] = [
    b"73237637374132737121445547", // a
    b"15441677237156247225277736", // b
    b"17461672372257167341367757", // c
    b"25530567167365267424356657", // d
    b"36214447577331635112645357", // e
    b"26442267077266167233277747", // f
    b"36550632277342367225267776", // g
    b"17650777176455177352477757", // h
    b"34233437777230247322747574", // i
    b"27351577373757147525075757", // j
    b"35440446176263456515463757", // k
    b"26530577177276157633367727", // l
    b"13650777276535217735377767", // m
    b"26222416375564357621447767", // n
    b"54326447574320327133243677", // o
    b"17551574376276227142376737", // p
    b"55757675777377667347075777", // q
    b"16440547275534257322456747", // r
    b"37361563275456336621276747", // s
    b"26450572177456257223376737", // t
    b"33342447377221527221777777", // u
    b"16670577177756367667776777", // v
    b"16541672177462277235775677", // w
    b"34241375177447417641656346", // x
    b"54352566277322317311553755", // y
    b"27550565277445267647676755", // z
];

/// Words that make a message of a text.
const MESSAGE_WORDS: &str = "are be can cannot does enter has if incorrect invalid is least \
    missing must no not password please required should that this too used was will wrong you your";
/// Words that a passphrase has as well, so that it takes two.
const JOINING_WORDS: &str = "a an and at by for from in of on or the to with";
/// The starts of annotations, which a dict holds under the names of variables.
const TYPES: &str = "annotated any bytes dict frozenset iterable list literal mapped mapping \
    optional secretbytes secretstr sequence set str tuple union";

/// How much a text looks like a random secret, or like a text with one in it, from 0 to 1.
/// Redaction takes it for one from 0.5 on.
pub fn randomness(text: &[u8]) -> f32 {
    let bits = evidence(text, f32::INFINITY);
    bits / (bits + needed(text))
}

pub(crate) fn is_random(text: &[u8]) -> bool {
    text.len() >= SHORTEST_RANDOM && {
        let needed = needed(text);
        evidence(text, needed) >= needed
    }
}

/// Names such as `pbkdf2_sha256` are unpronounceable too.
fn needed(text: &[u8]) -> f32 {
    let is_snake_case = text.contains(&b'_')
        && text.iter().all(|&byte| is_word_byte(byte))
        && !(text.iter().any(u8::is_ascii_lowercase) && text.iter().any(u8::is_ascii_uppercase));
    if is_snake_case { 1.5 * ENOUGH } else { ENOUGH }
}

/// The bits of the least word-like stretch, or any number past `limit`.
fn evidence(text: &[u8], limit: f32) -> f32 {
    if text.len() < SHORTEST_RANDOM {
        return 0.0;
    }
    let is_binary = str::from_utf8(text).is_err();
    if !is_binary && !text.iter().any(u8::is_ascii_alphabetic) {
        return 0.0;
    }
    // By chance a hexadecimal key may be nearly all digits, or spell `decade`.
    let is_hexadecimal = text.iter().all(|byte| byte.is_ascii_hexdigit() || *byte == b'-')
        && text.iter().any(u8::is_ascii_digit);
    let mut best = if is_hexadecimal && text.len() >= 16 { ENOUGH } else { 0.0 };
    let mut stretch = 0.0f32;
    for &[one, next] in text.array_windows() {
        stretch = (stretch + surprise(one, next, is_binary)).max(0.0);
        best = best.max(stretch);
        if best >= limit {
            break;
        }
    }
    best
}

fn surprise(one: u8, next: u8, is_binary: bool) -> f32 {
    let either = |test: fn(&u8) -> bool| test(&one) || test(&next);
    let place = |letter: u8| usize::from(letter.to_ascii_lowercase() - b'a');
    match (one, next) {
        _ if one == next => 0.0,
        (b'a'..=b'z', b'A'..=b'Z') => 2.0,
        (b'a'..=b'z' | b'A'..=b'Z', b'a'..=b'z' | b'A'..=b'Z') => {
            f32::from(LETTER_PAIRS[place(one)][place(next)] - b'0') - 3.0
        }
        (b'0'..=b'9', b'0'..=b'9') => 0.25,
        _ if one.is_ascii_alphanumeric() && next.is_ascii_alphanumeric() => 3.0,
        _ if is_binary && either(|byte| !byte.is_ascii_graphic()) => 3.0,
        _ if either(|byte| !byte.is_ascii_graphic()) => -4.0,
        _ if either(|byte| b"_-./".contains(byte)) => -2.0,
        _ if either(|byte| b",:='\"".contains(byte)) => -1.0,
        _ => 1.5,
    }
}

pub(crate) fn is_word_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_'
}

/// Whether a list with spaces between its words has this one, in any case.
pub(crate) fn is_among(list: &str, word: &[u8]) -> bool {
    list.as_bytes().split(|byte| *byte == b' ').any(|listed| listed.eq_ignore_ascii_case(word))
}

/// Splits a name at punctuation, digits and the humps of camel case.
pub(crate) fn words(name: &[u8]) -> impl Iterator<Item = &[u8]> {
    name.split(|byte| !byte.is_ascii_alphabetic()).flat_map(|part| {
        part.chunk_by(|one, next| !(one.is_ascii_lowercase() && next.is_ascii_uppercase()))
    })
}

/// Letters, perhaps joined as in `first_name` or `no-cache`.
pub(crate) fn is_plain_word(text: &[u8]) -> bool {
    text.iter().all(|byte| byte.is_ascii_alphabetic() || b"_-.".contains(byte)) && !is_random(text)
}

/// One run of letters with digits, or a long one, as in `abc12345` or `my-test-token`.
pub(crate) fn is_opaque(text: &[u8]) -> bool {
    let shortest = match () {
        () if text.iter().any(u8::is_ascii_digit) => SHORTEST_RANDOM,
        () if text.contains(&b'-') => 12,
        () if !text.contains(&b'_') => 20,
        () => 32,
    };
    text.len() >= shortest
        && text.iter().any(u8::is_ascii_alphabetic)
        && text.iter().all(|byte| byte.is_ascii_graphic() && !b"\"'()<>[]{}".contains(byte))
}

/// A message, as against a passphrase.
pub(crate) fn is_sentence(text: &[u8]) -> bool {
    let text = text.trim_ascii();
    let words = || text.split(u8::is_ascii_whitespace);
    let is_capitalised = text.first().is_some_and(u8::is_ascii_uppercase);
    let mut joints = words().filter(|word| is_among(JOINING_WORDS, word));
    text.contains(&b' ')
        && (text.last().is_some_and(|last| b".:?".contains(last))
            || words().any(|word| is_among(MESSAGE_WORDS, word))
            || joints.nth(usize::from(!is_capitalised)).is_some())
}

pub(crate) fn is_sentence_word(word: &[u8]) -> bool {
    is_among(MESSAGE_WORDS, word) || is_among(JOINING_WORDS, word)
}

/// As in `str | None` or `list[Key]`.
pub(crate) fn is_annotation(text: &[u8]) -> bool {
    let (head, rest) = text.split_at(text.iter().take_while(|it| it.is_ascii_alphabetic()).count());
    (rest.is_empty() || rest.starts_with(b" | ") || rest.starts_with(b"[") && rest.ends_with(b"]"))
        && is_among(TYPES, head)
        && !is_random(rest)
}

/// It may stand under a name such as `ssh_key`.
pub(crate) fn is_public_key(text: &[u8]) -> bool {
    ["ssh-rsa AAAA", "ssh-ed25519 AAAA", "ecdsa-sha2-nistp", "-----BEGIN PUBLIC", "-----BEGIN CERT"]
        .iter()
        .any(|start| text.starts_with(start.as_bytes()))
}

/// The member that every JSON Web Key has.
pub(crate) const WEB_KEY_TYPE: &[u8] = b"kty";

/// Whether a JSON Web Key's member of this name is in its public half too.
pub(crate) fn is_public_member(name: &[u8]) -> bool {
    is_among("kid n x y", name)
}

/// It has no spaces, but by the chance of random bytes.
pub(crate) fn is_one_run(text: &[u8]) -> bool {
    !text.iter().any(u8::is_ascii_whitespace) || str::from_utf8(text).is_err()
}

pub(crate) fn is_printable(bytes: &[u8]) -> bool {
    str::from_utf8(bytes).is_ok_and(|text| !text.chars().any(char::is_control))
}

/// As in `/run/secrets/db` or `~/.ssh/id_ed25519`. A key in base64 may start with a slash too.
pub(crate) fn is_path(text: &[u8]) -> bool {
    let starts = [&b"/"[..], b"./", b"../", b"~/"];
    let Some(rest) = starts.iter().find_map(|start| text.strip_prefix(*start)) else {
        return false;
    };
    let first = rest.split(|byte| *byte == b'/').next().unwrap_or(rest);
    let is_lower = |byte: &u8| byte.is_ascii_lowercase() || b"._-".contains(byte);
    rest.is_empty()
        || (first.len() >= 3 && first[1..].iter().all(is_lower) && !is_random(first))
            && !rest.iter().any(|byte| b"+=".contains(byte))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tells_random_texts_from_ordinary_ones() {
        let random = "Zq7v48151623 k3Jd9x2b 9f86d081884c7d65 1234567890123456789012a4 \
            550e8400-e29b-41d4-a716-446655440000 xkqzvhwpgmtrbnfd django-insecure-7#k2(x!9q@w$z";
        for text in random.split(' ').map(str::as_bytes).chain([&b"\x8f\x03\xe2k\xff\x91a\xc8"[..]])
        {
            assert!(randomness(text) >= 0.5 && is_random(text), "{}", text.escape_ascii());
        }
        let ordinary = "postgres|Europe/Berlin|This field is required.|XMLHttpRequest|hunter22|\
            2024-01-01T10:00:00Z|pbkdf2_sha256|x86_64-linux-gnu|ORD-2024-000123|48151623420815|\
            Größenänderung|application/x-www-form-urlencoded|";
        for text in ordinary.split('|') {
            assert!(randomness(text.as_bytes()) < 0.5 && !is_random(text.as_bytes()), "{text}");
        }
    }
}
