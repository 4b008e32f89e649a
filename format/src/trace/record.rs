//! The framing of a trace file. Numbers are little-endian.
//!
//! ```text
//! file     magic (8), version (4), records, trailer
//! record   "TTDR", kind (1), stored length (4), raw length (4), payload's checksum (16),
//!          checksum of those 29 bytes (3), one zstd frame
//! trailer  offset of the index record (8), its check (4), "TTDX"
//! ```

use std::cell::RefCell;
use std::io;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::MAX_RECORD;

pub const MAGIC: [u8; 8] = *b"\x89TTD\r\n\x1a\n";
pub const FILE_HEADER: usize = 12;
pub const TRAILER: usize = 16;
const TRAILER_MARK: [u8; 4] = *b"TTDX";
const RECORD_MARK: [u8; 4] = *b"TTDR";
const HEADER: usize = 32;
const CHECKED: usize = 29;
/// Opens a zstd frame that holds no content.
const SKIPPED_FRAME: [u8; 4] = 0x184d_2a50_u32.to_le_bytes();
/// A record holds at most this many times its stored size, so a small file cannot fill memory.
pub const MAX_RATIO: usize = 64;
/// What a chunk's events or texts may hold beyond that. A tight loop compresses far better.
const CHUNK_ALLOWANCE: usize = 4 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Damage {
    #[error("it is cut short")]
    Truncated,
    #[error("its checksum does not match")]
    Checksum,
    #[error("it is larger than a trace allows")]
    TooLarge,
    #[error("its content is malformed")]
    Malformed,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Entry = 1,
    Index,
    Source,
    Codes,
    Events,
    Texts,
    Directory,
}

/// The fewest bytes in which a record may be stored.
fn least_stored(kind: u8, raw_length: usize) -> usize {
    let is_chunk = kind == Kind::Events as u8 || kind == Kind::Texts as u8;
    raw_length.saturating_sub(if is_chunk { CHUNK_ALLOWANCE } else { 0 }).div_ceil(MAX_RATIO)
}

/// Where a record is. `check` is the start of its checksum, which tells it from one that was
/// later written in its place.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Block {
    pub(super) offset: u64,
    check: u32,
}

fn word(bytes: &[u8]) -> u32 {
    u32::from_le_bytes([bytes[0], bytes[1], bytes[2], bytes[3]])
}

/// Appends a record to `out`, whose first byte is at `base` in the file.
pub fn append(
    out: &mut Vec<u8>,
    base: u64,
    compressor: &mut zstd::bulk::Compressor<'_>,
    kind: Kind,
    raw: &[u8],
) -> io::Result<Block> {
    if raw.len() > MAX_RECORD {
        return Err(io::Error::other(format!("a record is over {} MB", MAX_RECORD >> 20)));
    }
    let mut payload = compressor.compress(raw)?;
    if let lacking @ 1.. = least_stored(kind as u8, raw.len()).saturating_sub(payload.len()) {
        payload.extend(SKIPPED_FRAME);
        payload.extend((lacking as u32).to_le_bytes());
        payload.resize(payload.len() + lacking, 0);
    }
    let checksum = blake3::hash(&payload);
    let start = out.len();
    out.extend(RECORD_MARK);
    out.push(kind as u8);
    out.extend((payload.len() as u32).to_le_bytes());
    out.extend((raw.len() as u32).to_le_bytes());
    out.extend(&checksum.as_bytes()[..16]);
    let header_checksum = blake3::hash(&out[start..]);
    out.extend(&header_checksum.as_bytes()[..HEADER - CHECKED]);
    out.extend_from_slice(&payload);
    Ok(Block { offset: base + start as u64, check: word(checksum.as_bytes()) })
}

pub fn trailer(index: Block) -> Vec<u8> {
    [&index.offset.to_le_bytes()[..], &index.check.to_le_bytes(), &TRAILER_MARK].concat()
}

/// Where the file's trailer, if it has one, says that the index is.
pub fn index_block(file: &[u8]) -> Option<Block> {
    let trailer = file.last_chunk::<TRAILER>()?;
    let offset = u64::from_le_bytes(*trailer.first_chunk()?);
    trailer.ends_with(&TRAILER_MARK).then(|| Block { offset, check: word(&trailer[8..]) })
}

/// A record whose header is sound.
pub struct Record<'a> {
    /// With its header.
    pub stored: &'a [u8],
    kind: u8,
    pub raw_length: usize,
    checksum: &'a [u8],
    payload: &'a [u8],
}

impl<'a> Record<'a> {
    fn parse(bytes: &'a [u8]) -> Result<Self, Damage> {
        let (header, rest) = bytes.split_first_chunk::<HEADER>().ok_or(Damage::Truncated)?;
        let (checked, check) = header.split_at(CHECKED);
        if !header.starts_with(&RECORD_MARK) || !blake3::hash(checked).as_bytes().starts_with(check)
        {
            return Err(Damage::Checksum);
        }
        let payload = rest.get(..word(&header[5..]) as usize).ok_or(Damage::Truncated)?;
        Ok(Self {
            stored: &bytes[..HEADER + payload.len()],
            kind: header[4],
            raw_length: word(&header[9..]) as usize,
            checksum: &checked[13..],
            payload,
        })
    }

    pub fn at(file: &'a [u8], block: Block, kind: Kind) -> Result<Self, Damage> {
        let record = Self::parse(file.get(block.offset as usize..).ok_or(Damage::Truncated)?)?;
        let is_the_one = record.is(kind) && word(record.checksum) == block.check;
        is_the_one.then_some(record).ok_or(Damage::Checksum)
    }

    /// Every record that can be found, passing over damage.
    pub fn scan(file: &'a [u8]) -> impl Iterator<Item = Self> {
        let mut rest = file.get(FILE_HEADER..).unwrap_or_default();
        std::iter::from_fn(move || {
            loop {
                rest = &rest[rest.windows(4).position(|bytes| bytes == RECORD_MARK)?..];
                match Self::parse(rest) {
                    Ok(record) => {
                        rest = &rest[HEADER + record.payload.len()..];
                        return Some(record);
                    }
                    Err(Damage::Truncated) => return None,
                    Err(_) => rest = &rest[1..],
                }
            }
        })
    }

    /// As [`append`], with no need to compress it again.
    pub fn copy_to(&self, out: &mut Vec<u8>, base: u64) -> Block {
        let offset = base + out.len() as u64;
        out.extend_from_slice(self.stored);
        Block { offset, check: word(self.checksum) }
    }

    pub fn is(&self, kind: Kind) -> bool {
        self.kind == kind as u8
    }

    /// All that can be checked without decompressing it.
    pub fn check(&self) -> Result<(), Damage> {
        if self.raw_length > MAX_RECORD
            || self.payload.len() < least_stored(self.kind, self.raw_length)
        {
            return Err(Damage::TooLarge);
        }
        if !blake3::hash(self.payload).as_bytes().starts_with(self.checksum) {
            return Err(Damage::Checksum);
        }
        Ok(())
    }

    pub fn bytes(&self) -> Result<Vec<u8>, Damage> {
        self.check()?;
        thread_local! {
            // Making one costs more than decompressing a directory.
            static CONTEXT: RefCell<zstd::bulk::Decompressor<'static>> = RefCell::default();
        }
        let raw = CONTEXT.with_borrow_mut(|it| it.decompress(self.payload, self.raw_length)).ok();
        raw.filter(|raw| raw.len() == self.raw_length).ok_or(Damage::Malformed)
    }

    pub fn unpack<T: DeserializeOwned>(&self) -> Result<T, Damage> {
        rmp_serde::from_slice(&self.bytes()?).map_err(|_| Damage::Malformed)
    }
}
