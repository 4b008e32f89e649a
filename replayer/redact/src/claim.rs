//! The rule at the centre: how a text was come by, and what it looks like, say where it is removed.

use crate::looks;

/// A shorter word is part of too much else to be sought.
pub const SHORTEST_SOUGHT: usize = 5;

/// Programs are full of these, so a password made of nothing else is not sought.
const STOCK_WORDS: &str = "access api auth authorization basic bearer blank client confirm cookie \
    credentials empty false hidden invalid key missing new none null old optional pass passphrase \
    passwd password private refresh required secret string token true unknown x";

/// How much it says of a text that it stands where it does. Each says more than the one before.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Claim {
    /// As under `stripe_key`, and `shard_key` too.
    IfRandom,
    /// As under `token`, which is also a lexer's word.
    IfOpaque,
    /// As under `cookie` or `password_status`, or in an object under `password`.
    Near,
    /// As under `auth`, which may hold `"digest"` or a password.
    Likely,
    /// Directly under `password`.
    Secret,
    /// Under `passwords`, so that each item is one.
    Secrets,
    /// Typed at a prompt. It has no place of its own, so it is sought however short it is.
    Typed,
    /// A vendor's token, a private key, or what the user has named.
    Certain,
}

/// Where a secret is removed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Reach {
    /// Only where it was recognised.
    There,
    /// In every value of which it is the whole or a delimited field, but in no name or path.
    Fields,
    Everywhere,
}

impl Claim {
    /// `None` if the text is no secret.
    pub fn reach(self, text: &[u8]) -> Option<Reach> {
        let is_open =
            || looks::is_path(text) || looks::is_annotation(text) || looks::is_public_key(text);
        if text.is_empty() || self < Self::Typed && is_open() {
            return None;
        }

        let has_digit = || text.iter().any(u8::is_ascii_digit);
        match self {
            Self::Certain => Some(Reach::Everywhere),
            Self::IfRandom | Self::IfOpaque if !looks::is_one_run(text) || is_address(text) => None,
            _ if looks::is_random(text) => Some(Reach::Everywhere),
            Self::IfRandom => None,
            Self::IfOpaque => looks::is_opaque(text).then_some(Reach::There),
            Self::Likely if looks::is_opaque(text) && has_digit() => Self::Secret.reach(text),
            Self::Near | Self::Likely => Some(Reach::There),
            Self::Secret | Self::Secrets if is_commonplace(text) => Some(Reach::There),
            Self::Secret | Self::Secrets | Self::Typed => Some(Reach::Fields),
        }
    }
}

/// A URL's own secrets are found by its shape.
fn is_address(text: &[u8]) -> bool {
    text.starts_with(b"http://") || text.starts_with(b"https://")
}

/// Whether the same text elsewhere is more likely to be something else than a copy.
fn is_commonplace(text: &[u8]) -> bool {
    let length = str::from_utf8(text).map_or(text.len(), |text| text.chars().count());
    length < SHORTEST_SOUGHT
        // A mask, or an empty buffer.
        || text.iter().all(|byte| *byte == text[0])
        || text.starts_with(b"/")
        || is_stock(text)
        || looks::is_sentence(text)
}

/// As in `password`, `X-Api-Key` or `required`.
pub fn is_stock(text: &[u8]) -> bool {
    text.len() <= 40
        && looks::is_plain_word(text)
        && looks::words(text).all(|word| looks::is_among(STOCK_WORDS, word))
}

#[cfg(test)]
mod tests {
    use super::Claim::*;
    use super::Reach::*;

    #[test]
    fn reach_follows_from_claim_and_looks() {
        let (there, fields, everywhere) = (Some(There), Some(Fields), Some(Everywhere));
        for (text, reaches) in [
            ("Zq7v48151623", [everywhere; 5]),
            ("hunter22", [None, there, there, fields, fields]),
            ("postgres", [None, None, there, there, fields]),
            ("correct horse battery", [None, None, there, there, fields]),
            ("This field is required.", [None, None, there, there, there]),
            ("X-Api-Key", [None, None, there, there, there]),
            ("test", [None, None, there, there, there]),
            ("/run/secrets/k3Jd9x2b", [None; 5]),
        ] {
            let claims = [IfRandom, IfOpaque, Near, Likely, Secret];
            assert_eq!(claims.map(|claim| claim.reach(text.as_bytes())), reaches, "{text}");
        }
    }
}
