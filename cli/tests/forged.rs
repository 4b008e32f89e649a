//! Traces that no run would make, opened as a user would open them.

use std::io::Cursor;
use std::process::Command;

use ttd_format::meta::{Code, Position, Process, Slot, Span};
use ttd_format::object::Kind;
use ttd_format::trace::{Chunk, ChunkBuilder, Writer};
use ttd_format::{CodeId, Encoder, FrameId, ObjectId, Part, Step, StrandId, TextId, Token, Value};

const CALL: Token<'_> = Token::Call { code: CodeId(0), from: 0, count: 0 };
const LINE: Token<'_> = Token::Line { at: 0 };
const FIRST: Value = Value::Object(ObjectId(1));
const TEXT: Token<'_> = Token::Value(Value::Str(TextId(0)));

fn snapshot(object: u64, kind: Kind, items: u32) -> Token<'static> {
    Token::Snapshot { object: ObjectId(object), kind, shallow: false, fields: 0, items }
}

/// A call, then `tokens`, then a line at which `x` has this value.
fn chunk(tokens: &[Token<'_>], x: Value) -> Chunk {
    let start = Token::Chunk { first_step: Step(0), next_frame: FrameId(0), fresh: true };
    let head = [start, Token::Strand { strand: StrandId(0), thread: 1 }, CALL, LINE];
    let tail = [Token::Local { slot: 0 }, Token::Value(x), LINE];
    let mut encoder = Encoder::new(Vec::new());
    [&head, tokens, &tail].concat().into_iter().for_each(|token| encoder.put(token));
    ChunkBuilder::split(&encoder.sink).unwrap().remove(0)
}

fn file(chunk: &Chunk, source: &str) -> Vec<u8> {
    let mut writer = Writer::new(Cursor::new(Vec::new())).unwrap();
    let process = writer.process(Process::default()).unwrap();
    let code = Code {
        source: Some(writer.source(source).unwrap()),
        flags: 3,
        slots: vec![Slot { name: "x".into(), cell: false }],
        spans: vec![Span { start: 0, position: Position { line: Some(1), ..Position::default() } }],
        ..Code::default()
    };
    writer.code(code).unwrap();
    writer.chunk(process, chunk).unwrap();
    writer.finish().unwrap().into_inner()
}

/// All that ttd prints, given 2 GB of address space and a minute of processor time.
fn ttd(file: &[u8], arguments: &[&str]) -> String {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("trace.ttd"), file).unwrap();
    let done = Command::new("sh")
        .args([
            "-c",
            "ulimit -v 2000000; ulimit -t 60; exec \"$@\"",
            "sh",
            env!("CARGO_BIN_EXE_ttd"),
        ])
        .args(arguments)
        .current_dir(&folder)
        .output()
        .unwrap();
    let printed = String::from_utf8([done.stdout, done.stderr].concat()).unwrap();
    assert!(matches!(done.status.code(), Some(0 | 1)), "{}: {printed:.500}", done.status);
    printed
}

#[track_caller]
fn assert_says(chunk: &Chunk, command: &str, expected: &str) {
    let printed = ttd(&file(chunk, "pass\n"), &["replay", "-c", "goto end", "-c", command]);
    assert!(printed.contains(expected), "{printed:.500}");
}

#[test]
fn a_bomb_is_refused_though_the_same_content_can_be_written() {
    let text = vec![b'a'; 8 << 20];
    let mut file = file(&chunk(&[Token::Text(&text)], Value::Str(TextId(0))), "");
    assert!(ttd(&file, &["replay", "-c", "goto end", "-c", "p x[-3:]"]).contains("'aaa'"));

    let header = file.windows(5).position(|bytes| bytes == b"TTDR\x06").unwrap();
    file[header + 9..][..4].copy_from_slice(&(200_u32 << 20).to_le_bytes());
    let check = blake3::hash(&file[header..][..29]);
    file[header + 29..][..3].copy_from_slice(&check.as_bytes()[..3]);
    for command in ["info", "dump", "replay"] {
        assert!(ttd(&file, &[command]).contains("larger than a trace allows"), "{command}");
    }
}

#[test]
fn a_huge_count_reserves_nothing() {
    let mut chunk = chunk(&[snapshot(1, Kind::List, 0)], FIRST);
    let mut encoder = Encoder::new(chunk.events);
    encoder.put(snapshot(1, Kind::List, u32::MAX));
    encoder.put(LINE);
    (chunk.events, chunk.summary.steps) = (encoder.sink, chunk.summary.steps + 1);
    assert!(ttd(&file(&chunk, ""), &["dump", "--values"]).contains("steps 3 to 3 are left out"));
}

#[test]
fn padding_is_limited() {
    let none = Token::Value(Value::None);
    let far = Token::Set { object: ObjectId(1), part: Part::Items, index: 1 << 26 };
    assert_says(&chunk(&[snapshot(1, Kind::List, 0), far, none], FIRST), "p x", "far outside");

    let frames = [CALL, Token::Local { slot: 100_000 }, none].repeat(10_000);
    assert_says(&chunk(&frames, Value::None), "p x", "a variable lies outside its frame");
}

#[test]
fn deep_values_need_no_deep_recursion() {
    let link = |id| [snapshot(id, Kind::List, 1), Token::Value(Value::Object(ObjectId(id + 1)))];
    let chunk = chunk(&Vec::from_iter((1..30_000).flat_map(link)), FIRST);
    assert_says(&chunk, "p x", "[[...]]");
    assert!(ttd(&file(&chunk, ""), &["dump", "--values"]).contains("\"id\":30000"));
}

#[test]
fn a_stack_that_multiplies_its_names_is_refused() {
    let name = vec![b'a'; 1 << 20];
    let outside = [
        Token::Text(&name),
        Token::Outside { count: 3 },
        TEXT,
        TEXT,
        Token::Value(Value::Int(1)),
        CALL,
    ];
    let again = [Token::OutsideAgain { index: 0 }, CALL].repeat(100_000);
    let chunk = chunk(&[&outside[..], &again].concat(), Value::None);
    assert_says(&chunk, "where", "the stack would take over 256 MB");
}

#[test]
fn a_text_that_multiplies_its_pieces_is_refused() {
    let piece = vec![b'a'; 1 << 20];
    let buffer = [Token::Text(&piece), snapshot(1, Kind::BytesBuffer, 100_000)];
    let long = Value::Long { buffer: ObjectId(1), length: u64::MAX };
    let chunk = chunk(&[&buffer[..], &[TEXT].repeat(100_000)].concat(), long);
    assert_says(&chunk, "p x", "a text would take over 256 MB");
}

#[test]
fn a_giant_integer_is_built_once_and_shown_in_hexadecimal() {
    let hex = format!("0x{}", "f".repeat(1 << 20));
    let list = [Token::Text(hex.as_bytes()), snapshot(1, Kind::List, 100_000)];
    let items = [Token::Value(Value::BigInt(TextId(0)))].repeat(100_000);
    assert_says(&chunk(&[&list[..], &items].concat(), FIRST), "p x", "[0xffff");
}

#[test]
fn absurd_steps_are_left_out() {
    for (first_step, steps) in [(u64::MAX - 1, 3), (0, 1 << 60)] {
        let mut chunk = chunk(&[], Value::None);
        (chunk.summary.first_step, chunk.summary.steps) = (Step(first_step), steps);
        assert!(ttd(&file(&chunk, ""), &["info"]).contains("step numbers that no run has: 1"));
    }
}

#[test]
fn why_survives_any_source() {
    for piece in ["(", "-", "1+", "a.", "lambda a, b: ", "a if b else "] {
        let source = format!("\nx = {}1\n", piece.repeat(200_000));
        let file = file(&chunk(&[], Value::Int(77)), &source);
        let printed = ttd(&file, &["replay", "-c", "goto end", "-c", "why x"]);
        assert!(printed.contains("77"), "{piece}: {printed:.500}");
    }
}
