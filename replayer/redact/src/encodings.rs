//! Reads a text through its encodings, with the way back to where each byte was written.

use std::ops::Range;

/// Each JSON text inside another adds one, and so does a `repr`.
const MOST_LAYERS: usize = 8;
/// In binary data, an escape counts if this many bytes on each side are text.
const AROUND: usize = 8;
/// MIME and PEM break base64 into lines at least this long.
const WRAPPED_LINE: usize = 60;

/// A text less one or more layers of escapes.
#[derive(Default)]
pub struct Unescaped {
    pub bytes: Vec<u8>,
    /// Where each byte starts in the original, and then the original's length.
    starts: Vec<u32>,
}

impl Unescaped {
    pub fn origin(&self, range: Range<usize>) -> Range<usize> {
        self.starts[range.start] as usize..self.starts[range.end] as usize
    }

    /// Backslashes come off by themselves, since a password in JSON may have `%0A` in it.
    fn of(text: &[u8]) -> Option<Self> {
        let first = memchr::memchr3(b'\\', b'%', b'&', text)?;
        let from_first = |at| first + at;
        Self::at(text, memchr::memchr_iter(b'\\', &text[first..]).map(from_first)).or_else(|| {
            Self::at(text, memchr::memchr2_iter(b'%', b'&', &text[first..]).map(from_first))
        })
    }

    fn at(text: &[u8], places: impl Iterator<Item = usize>) -> Option<Self> {
        let (mut plain, mut done) = (Self::default(), 0);
        let mut is_binary = None;
        for at in places {
            let Some((unit, length)) = (at >= done).then(|| escape(&text[at..])).flatten() else {
                continue;
            };
            // Binary data is full of what would pass for escapes.
            let around = &text[at.saturating_sub(AROUND)..text.len().min(at + length + AROUND)];
            if *is_binary.get_or_insert_with(|| str::from_utf8(text).is_err())
                && !around.iter().all(|byte| byte.is_ascii_graphic() || byte.is_ascii_whitespace())
            {
                continue;
            }
            plain.copy(text, done..at);
            match unit {
                Unit::Byte(byte) => plain.bytes.push(byte),
                Unit::Char(char) => plain.bytes.extend(char.encode_utf8(&mut [0; 4]).bytes()),
            }
            plain.starts.resize(plain.bytes.len(), at as u32);
            done = at + length;
        }
        (done > 0).then(|| {
            plain.copy(text, done..text.len());
            plain.starts.push(text.len() as u32);
            plain
        })
    }

    fn copy(&mut self, text: &[u8], range: Range<usize>) {
        self.starts.extend(range.start as u32..range.end as u32);
        self.bytes.extend(&text[range]);
    }
}

/// The text with each layer of escapes taken off in turn: those of `repr`, JSON, URLs and XML.
pub fn unescapings(text: &[u8]) -> impl Iterator<Item = Unescaped> {
    let inner = |outer: &Unescaped| {
        let mut inner = Unescaped::of(&outer.bytes)?;
        inner.starts.iter_mut().for_each(|start| *start = outer.starts[*start as usize]);
        Some(inner)
    };
    std::iter::successors(Unescaped::of(text), inner).take(MOST_LAYERS)
}

enum Unit {
    Byte(u8),
    Char(char),
}

fn number(digits: &[u8], radix: u32) -> Option<u32> {
    let add = |sum: u32, digit: &u8| {
        sum.checked_mul(radix)?.checked_add(char::from(*digit).to_digit(radix)?)
    };
    digits.iter().try_fold(0, add).filter(|_| !digits.is_empty())
}

/// What the escape at the start of `text` stands for, and its length.
fn escape(text: &[u8]) -> Option<(Unit, usize)> {
    let hex = |range: Range<usize>| number(text.get(range)?, 16);
    let char = |number, length| Some((Unit::Char(char::from_u32(number)?), length));
    match *text {
        [b'%', ..] => Some((Unit::Byte(hex(1..3)? as u8), 3)),
        [b'\\', b'x', ..] => Some((Unit::Byte(hex(2..4)? as u8), 4)),
        [b'\\', b'U', ..] => char(hex(2..10)?, 10),
        [b'\\', b'u', _, _, _, _, b'\\', b'u', ..] if (0xd800..0xdc00).contains(&hex(2..6)?) => {
            let mut pair = char::decode_utf16([hex(2..6)? as u16, hex(8..12)? as u16]);
            Some((Unit::Char(pair.next()?.ok()?), 12))
        }
        [b'\\', b'u', ..] => char(hex(2..6)?, 6),
        [b'\\', sign, ..] if sign.is_ascii_punctuation() || sign == b' ' => char(sign.into(), 2),
        [b'\\', letter, ..] => char(b"\n\r\t\x08\x0c"[memchr::memchr(letter, b"nrtbf")?].into(), 2),
        [b'&', ..] => {
            let end = text.iter().take(12).position(|byte| *byte == b';')?;
            let number = match &text[1..end] {
                b"amp" => '&'.into(),
                b"lt" => '<'.into(),
                b"gt" => '>'.into(),
                b"quot" => '"'.into(),
                b"apos" => '\''.into(),
                [b'#', b'x' | b'X', digits @ ..] => number(digits, 16)?,
                [b'#', digits @ ..] => number(digits, 10)?,
                _ => return None,
            };
            char(number, end + 1)
        }
        _ => None,
    }
}

/// An encoding in which each digit stands for a few bits.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Base {
    /// In the standard alphabet or that for URLs.
    Base64,
    Hexadecimal,
}

/// Each byte's value as a digit.
const fn digits(alphabets: &[&[u8]; 2]) -> [Option<u8>; 256] {
    let (mut table, mut digit) = ([None; 256], 0);
    while digit < alphabets[0].len() {
        table[alphabets[0][digit] as usize] = Some(digit as u8);
        table[alphabets[1][digit] as usize] = Some(digit as u8);
        digit += 1;
    }
    table
}

impl Base {
    fn bits(self) -> usize {
        match self {
            Self::Base64 => 6,
            Self::Hexadecimal => 4,
        }
    }

    /// How many digits there are before a digit and a byte start together again.
    fn alignments(self) -> usize {
        match self {
            Self::Base64 => 4,
            Self::Hexadecimal => 2,
        }
    }

    #[inline]
    fn digit(self, byte: u8) -> Option<u8> {
        static BASE64: [Option<u8>; 256] = digits(&[
            b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/",
            b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_",
        ]);
        static HEXADECIMAL: [Option<u8>; 256] = digits(&[b"0123456789abcdef", b"0123456789ABCDEF"]);
        match self {
            Self::Base64 => BASE64[usize::from(byte)],
            Self::Hexadecimal => HEXADECIMAL[usize::from(byte)],
        }
    }

    /// Passes over whatever is no digit, such as padding.
    pub fn decode(self, digits: &[u8]) -> Vec<u8> {
        let (mut bytes, mut pending, mut count) = (Vec::with_capacity(digits.len()), 0u32, 0);
        for digit in digits.iter().filter_map(|&byte| self.digit(byte)) {
            (pending, count) = (pending << self.bits() | u32::from(digit), count + self.bits());
            if count >= 8 {
                count -= 8;
                bytes.push((pending >> count) as u8);
            }
        }
        bytes
    }

    pub fn is_all_of(self, text: &[u8]) -> bool {
        text.iter().all(|&byte| self.digit(byte).is_some() || byte == b'=')
    }

    /// The lines of the run of digits that starts at `at`.
    fn lines(self, text: &[u8], mut at: usize, lines: &mut Vec<Range<usize>>) {
        lines.clear();
        loop {
            let length = text[at..].iter().take_while(|&&byte| self.digit(byte).is_some()).count();
            lines.push(at..at + length);
            at += length;
            match text[at..] {
                [b'\n', ..] if length >= WRAPPED_LINE => at += 1,
                [b'\r', b'\n', ..] if length >= WRAPPED_LINE => at += 2,
                _ => return,
            }
        }
    }

    /// Visits what each run of digits would be at each alignment, if that has `shortest` bytes.
    /// Nothing says where in a run the encoding starts. Says whether there was such a run.
    #[inline]
    pub fn decodings(
        self,
        text: &[u8],
        shortest: usize,
        needs_capital: bool,
        mut visit: impl FnMut(&Decoded<'_>),
    ) -> bool {
        let least = (shortest * 8).div_ceil(self.bits()).min(WRAPPED_LINE);
        let (mut at, mut lines, mut has_run) = (0, Vec::new(), false);
        while let Some(window) = text.get(at..at + least) {
            if let Some(last) = window.iter().rposition(|&byte| self.digit(byte).is_none()) {
                at += last + 1;
                continue;
            }
            self.lines(text, at, &mut lines);
            let run = at..lines.last().map_or(at, |line| line.end);
            (at, has_run) = (run.end + 1, true);
            // Most runs are words, names or paths.
            if needs_capital && !text[run.clone()].iter().any(u8::is_ascii_uppercase) {
                continue;
            }
            let counted = lines.iter().scan(0, |count, line| {
                Some((std::mem::replace(count, *count + line.len()), line.start))
            });
            let lines = &Vec::from_iter(counted);
            for skipped in 0..self.alignments().min(run.len()) {
                let bytes = self.decode(&text[run.start + skipped..run.end]);
                visit(&Decoded { bytes, bits: self.bits(), skipped, lines });
            }
        }
        has_run
    }
}

/// Whether a text's base64 has a capital letter at each alignment, as nearly all have.
pub fn has_capital_in_base64(text: &[u8]) -> bool {
    let is_capital = |bit: usize| {
        let pair = [text[bit / 8], text.get(bit / 8 + 1).copied().unwrap_or(0)];
        (u16::from_be_bytes(pair) << (bit % 8)) >> 10 < 26
    };
    let starts = |first| (first..(text.len() * 8).saturating_sub(5)).step_by(6);
    [0, 2, 4].into_iter().all(|first| starts(first).any(is_capital))
}

/// What a run of digits stands for.
pub struct Decoded<'a> {
    pub bytes: Vec<u8>,
    bits: usize,
    skipped: usize,
    /// For each line, how many digits come before it, and where it starts.
    lines: &'a [(usize, usize)],
}

impl Decoded<'_> {
    /// All the digits that have a bit of these bytes.
    pub fn origin(&self, range: Range<usize>) -> Range<usize> {
        let place = |bit: usize| {
            let digit = self.skipped + bit / self.bits;
            let (before, start) = self.lines[self.lines.partition_point(|it| it.0 <= digit) - 1];
            start + digit - before
        };
        place(range.start * 8)..place(range.end * 8 - 1) + 1
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_unescaped_text_leads_back_to_its_original() {
        let text = r#"a \\"p%40\\u00e9&amp;\\ud83d\\ude00\\" z"#;
        let inner = unescapings(text.as_bytes()).last().unwrap();
        assert_eq!(str::from_utf8(&inner.bytes), Ok("a \"p@é&😀\" z"));
        let origin = inner.origin(3..inner.bytes.len() - 3);
        assert_eq!(&text[origin], r"p%40\\u00e9&amp;\\ud83d\\ude00");
    }

    #[test]
    fn some_base64_has_no_capital() {
        assert!(has_capital_in_base64(b"swordfish"));
        assert!(!has_capital_in_base64(&Base::Base64.decode(b"abcdefgh1234")));
    }

    #[test]
    fn base64_is_read_at_any_alignment_and_across_lines() {
        // `ann:swordfish`, after 58 digits of something else.
        let text = format!("{}YW5uOnN3b3\nJkZmlzaA==", "A".repeat(58));
        let mut found = Vec::new();
        Base::Base64.decodings(text.as_bytes(), 9, true, |decoded| {
            let at = memchr::memmem::find(&decoded.bytes, b"swordfish");
            found.extend(at.map(|at| &text[decoded.origin(at..at + 9)]));
        });
        assert_eq!(found, ["nN3b3\nJkZmlzaA"]);
    }
}
