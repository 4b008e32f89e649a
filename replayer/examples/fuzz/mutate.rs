//! Changes that keep enough of a trace's structure to reach the code behind the reader.

use fastrand::Rng;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value as Json;
use ttd_format::trace::{Chunk, ChunkBuilder};
use ttd_format::{Decoder, ObjectId, Part, Token, Value};

use crate::parts::{Parts, edit_index, encode};

#[rustfmt::skip]
const TEXTS: &[&str] = &[
    "", " ", "\n", "\r", "\0", "\t", "é", "日本語", "\u{1f600}", "\u{202e}", "\x1b[2J", "-", "0x", "-0x1",
    "0xffffffffffffffffffffffffffffffff", "(", "[", "{", ")", "'", "\"\"\"", "f'{", "\\", "#", ".",
    "lambda:", "not ", "x.", "1+", "a if b else ", "if x:\n ", "await ", "*", "=", ",", "<module>",
    "dataclass a b", "namedtuple x y", "struct:", "enum.Flag", "enum.Enum", "builtins", "numpy",
    "ndarray", "dtype", "shape", "DataFrame", "int", "str", "dict", "list", "type", "__class__",
    "__name__", "args", "3.11.0", "3.12.0", "3.13.0", "3.14.0", "3.15.0", "/etc/passwd",
];

pub fn mutant(original: &Parts, random: &mut Rng) -> Vec<u8> {
    let mut parts = original.clone();
    for _ in 0..1 << random.u32(..4) {
        change(&mut parts, random);
    }
    let mut file = parts.write().expect("memory takes any write");
    match random.u32(..24) {
        0 | 1 => edit_index(&mut file, |index| bytes(index, random)).expect("it was just written"),
        2 => file.truncate(random.usize(..file.len())),
        3 => (0..4).for_each(|_| bytes(&mut file, random)),
        _ => {}
    }
    file
}

fn pick<'a, T>(items: &'a mut [T], random: &mut Rng) -> Option<&'a mut T> {
    let position = random.usize(..items.len().max(1));
    items.get_mut(position)
}

fn change(parts: &mut Parts, random: &mut Rng) -> Option<()> {
    let (info, chunks) = pick(&mut parts.processes, random)?;
    match random.u32(..24) {
        0 => data(&mut info.process, random),
        1 => data(&mut info.fatal, random),
        2..6 => data(pick(&mut parts.codes, random)?, random),
        6 | 7 => text(&mut pick(&mut parts.sources, random)?.1, random),
        8 => list(chunks, random),
        9 | 10 => data(&mut pick(chunks, random)?.summary, random),
        11 | 12 => data(&mut pick(chunks, random)?.directory, random),
        13 => bytes(&mut pick(chunks, random)?.events, random),
        14..17 => texts(pick(chunks, random)?, random),
        _ => events(pick(chunks, random)?, random),
    }
    Some(())
}

fn number(old: u64, random: &mut Rng) -> u64 {
    match random.u32(..6) {
        0 => old.wrapping_add(random.u64(1..4)),
        1 => old.wrapping_sub(random.u64(1..4)),
        2 => random.u64(..64),
        3 => random.u64(..) >> random.u32(..64),
        4 => (u64::MAX >> random.u32(..64)).wrapping_add(random.u64(..2)),
        _ => (u64::MAX >> [0, 1, 32, 33][random.usize(..4)]) - random.u64(..3),
    }
}

fn list<T: Clone>(items: &mut Vec<T>, random: &mut Rng) {
    if items.is_empty() {
        return;
    }
    let (here, there) = (random.usize(..items.len()), random.usize(..items.len()));
    match random.u32(..7) {
        0 | 1 => drop(items.remove(here)),
        2 => items.swap(here, there),
        3 => items.truncate(here),
        4 => items[here] = items[there].clone(),
        _ => items.insert(here, items[there].clone()),
    }
}

fn bytes(bytes: &mut Vec<u8>, random: &mut Rng) {
    match pick(bytes, random) {
        Some(byte) if random.u32(..4) > 0 => *byte = number((*byte).into(), random) as u8,
        _ => list(bytes, random),
    }
}

fn text(text: &mut String, random: &mut Rng) {
    let piece = TEXTS[random.usize(..TEXTS.len())];
    let at = text.floor_char_boundary(random.usize(..=text.len()));
    match random.u32(..6) {
        0 | 1 => *text = piece.into(),
        2 => text.insert_str(at, piece),
        3 => text.insert_str(at, &piece.repeat(1 << random.u32(..15))),
        4 => drop(text.drain(at..text.floor_char_boundary(at + random.usize(..40)))),
        _ => {
            let mut lines = Vec::from_iter(text.split_inclusive('\n'));
            list(&mut lines, random);
            *text = lines.concat();
        }
    }
}

/// Changes one field of any plain data, trying until the result fits its type.
fn data<T: Serialize + DeserializeOwned>(data: &mut T, random: &mut Rng) {
    let original = serde_json::to_value(&*data).expect("it is plain data");
    let changed = (0..4).find_map(|_| {
        let mut tree = original.clone();
        json(&mut tree, random);
        serde_json::from_value(tree).ok()
    });
    changed.into_iter().for_each(|changed| *data = changed);
}

fn json(node: &mut Json, random: &mut Rng) {
    match node {
        Json::Null => *node = number(0, random).into(),
        Json::Bool(truth) => *truth ^= true,
        Json::Number(_) if random.u32(..10) == 0 => *node = Json::Null,
        Json::Number(old) => *node = number(old.as_u64().unwrap_or(0), random).into(),
        Json::String(string) => text(string, random),
        Json::Array(items) if items.is_empty() => items.push(number(0, random).into()),
        Json::Array(items) if random.u32(..5) == 0 => list(items, random),
        Json::Array(items) => {
            for _ in 0..random.usize(1..=items.len().div_ceil(8)) {
                pick(items, random).into_iter().for_each(|item| json(item, random));
            }
        }
        Json::Object(fields) => {
            let position = random.usize(..fields.len().max(1));
            fields.values_mut().nth(position).into_iter().for_each(|field| json(field, random));
        }
    }
}

fn tokens(bytes: &[u8]) -> Vec<Token<'_>> {
    let mut decoder = Decoder::new(bytes);
    std::iter::from_fn(|| decoder.token().ok()).collect()
}

fn texts(chunk: &mut Chunk, random: &mut Rng) {
    let content = |token| if let Token::Text(text) = token { Some(text.to_vec()) } else { None };
    let mut texts = Vec::from_iter(tokens(&chunk.texts).into_iter().filter_map(content));
    for _ in 0..1 << random.u32(..5) {
        let Some(chosen) = pick(&mut texts, random) else { return };
        if random.bool() {
            let mut string = String::from_utf8_lossy(chosen).into_owned();
            text(&mut string, random);
            *chosen = string.into();
        } else {
            bytes(chosen, random);
        }
    }
    chunk.texts = encode(texts.iter().map(|text| Token::Text(text)));
}

/// The same token with one of its numbers changed.
fn renumbered<'a>(token: Token<'a>, random: &mut Rng) -> Option<Token<'a>> {
    let encoded = encode([token]);
    let mut varints = Vec::from_iter(encoded[1..].split_inclusive(|&b| b < 128).map(Vec::from));
    let varint = pick(&mut varints, random)?;
    let old = varint.iter().rev().fold(0, |sum, byte| sum << 7 | u64::from(byte & 127));
    // A push is a tag and any one number.
    *varint =
        encode([Token::Push { frame: ttd_format::FrameId(number(old, random)) }]).split_off(1);
    // A case has few of these, and each is a few bytes.
    Decoder::new([&encoded[..1], &varints.concat()].concat().leak()).token().ok()
}

fn value(all: &[Token<'_>], owner: Option<ObjectId>, random: &mut Rng) -> Value {
    match (random.u32(..9), owner) {
        (0, _) => Value::Int(number(0, random) as i64),
        (1, _) => Value::Float(f64::from_bits(number(0, random))),
        (2, Some(owner)) => Value::Object(owner),
        (3, Some(buffer)) => Value::Long { buffer, length: number(0, random) },
        (4, _) => [Value::Unbound, Value::None, Value::Bool(true)][random.usize(..3)],
        _ => {
            let found = all[random.usize(..all.len())..].iter().find_map(|token| match *token {
                Token::Value(Value::Str(text)) if random.u32(..8) == 0 => Some(Value::BigInt(text)),
                Token::Value(value) => Some(value),
                _ => None,
            });
            found.unwrap_or(Value::None)
        }
    }
}

fn events(chunk: &mut Chunk, random: &mut Rng) {
    let all = tokens(&chunk.events);
    let groups = all.chunk_by(|_, next| matches!(next, Token::Value(_)));
    let mut groups = Vec::from_iter(groups.map(Vec::from));
    for _ in 0..1 << random.u32(..6) {
        let Some(group) = pick(&mut groups, random) else { return };
        let owner = match group[0] {
            Token::Snapshot { object, .. } | Token::Set { object, .. } => Some(object),
            Token::Splice { object, .. } => Some(object),
            _ => None,
        };
        match (random.u32(..12), owner) {
            (0, _) => list(&mut groups, random),
            (1..4, _) => {
                let position = random.usize(..group.len()) * usize::from(random.bool());
                group[position] = renumbered(group[position], random).unwrap_or(group[position]);
                if let count @ ..1000 = group[0].values() {
                    group.resize(1 + count as usize, Token::Value(value(&all, owner, random)));
                }
            }
            (4, Some(object)) => {
                let part = [Part::Fields, Part::Items][random.usize(..2)];
                let set = Token::Set { object, part, index: number(0, random) as u32 };
                group.extend([set, Token::Value(value(&all, owner, random))]);
            }
            _ => {
                if let Some(token) = pick(&mut group[1..], random) {
                    *token = Token::Value(value(&all, owner, random));
                }
            }
        }
    }
    chunk.events = encode(groups.concat());
    // Mostly the directory and the count of steps are made to agree, as a forger would.
    if random.u32(..4) > 0
        && let Some(rebuilt) = ChunkBuilder::split(&chunk.events).ok().and_then(|mut all| all.pop())
    {
        (chunk.directory, chunk.summary.steps) = (rebuilt.directory, rebuilt.summary.steps);
    }
}
