//! The texts by which a secret is sought: itself, and the ways in which it may be escaped.

use crate::names::{SHORTEST_SOUGHT, is_stock_word};

/// A longer secret is sought in parts of this size, which bounds the cost of the search.
const PART: usize = 4096;

/// Whether a matcher finds the secret wherever it is.
pub fn is_sought(secret: &[u8]) -> bool {
    let length = str::from_utf8(secret).map_or(secret.len(), |text| text.chars().count());
    // A run of one byte is a mask or an empty buffer.
    length >= SHORTEST_SOUGHT
        && !is_stock_word(secret)
        && secret.iter().any(|byte| *byte != secret[0])
}

/// Visits the texts by which a secret is sought.
pub fn each_pattern(secret: &[u8], mut visit: impl FnMut(&[u8])) {
    for spelling in is_sought(secret).then(|| spellings(secret)).into_iter().flatten() {
        for start in (0..spelling.len()).step_by(PART) {
            let end = spelling.len().min(start + PART);
            visit(&spelling[end.saturating_sub(PART)..end]);
        }
    }
}

/// As it is, and as `repr`, JSON and a URL write it.
fn spellings(secret: &[u8]) -> Vec<Vec<u8>> {
    let mut spellings = vec![secret.to_vec()];
    if secret.iter().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(byte)) {
        return spellings;
    }
    let spell = |escape: &dyn Fn(u8) -> Option<String>| {
        Vec::from_iter(
            secret.iter().flat_map(|&byte| escape(byte).map_or(vec![byte], String::into_bytes)),
        )
    };
    for quote in *b"'\"" {
        let is_plain = |byte: u8| byte != quote && b"'\"".contains(&byte);
        spellings.push(spell(&|byte| (!is_plain(byte)).then(|| byte.escape_ascii().to_string())));
        spellings.push(spell(&|byte| {
            (!is_plain(byte) && byte.is_ascii()).then(|| byte.escape_ascii().to_string())
        }));
    }
    for (kept, space) in [(&b"-_.~"[..], "+"), (b"-_.~", "%20"), (b"-_.~/", "%20")] {
        spellings.push(spell(&|byte| match byte {
            b' ' => Some(space.into()),
            _ => (!byte.is_ascii_alphanumeric() && !kept.contains(&byte))
                .then(|| format!("%{byte:02X}")),
        }));
    }
    if let Ok(text) = str::from_utf8(secret) {
        let units = text.encode_utf16().map(|unit| match u8::try_from(unit) {
            Ok(b'\'') => "'".into(),
            Ok(byte @ ..0x80) => byte.escape_ascii().to_string(),
            _ => format!("\\u{unit:04x}"),
        });
        spellings.push(String::from_iter(units).into_bytes());
    }
    spellings.sort();
    spellings.dedup();
    spellings
}
