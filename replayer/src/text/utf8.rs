//! A Python `str` as it is recorded: UTF-8 in which each surrogate takes three bytes.

/// The bytes of each character of a `str`.
pub(crate) fn characters(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.chunk_by(|_, next| next & 0xc0 == 0x80)
}

/// The code points of a `str`, lone surrogates included.
pub fn code_points(text: &[u8]) -> impl Iterator<Item = u32> {
    characters(text).map(|bytes| {
        let lead = bytes[0] & 0x7f_u8.checked_shr(bytes[0].leading_ones()).unwrap_or(0);
        bytes[1..].iter().fold(lead.into(), |point, byte| point << 6 | u32::from(byte & 0x3f))
    })
}
