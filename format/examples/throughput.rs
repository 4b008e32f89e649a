//! Times the collector's side of the format on a synthetic run of 100 million steps.
//!
//! `cargo run --release -p ttd-format --example throughput`

use std::error::Error;
use std::time::{Duration, Instant};

use ttd_format::meta::{Code, Process};
use ttd_format::object::Kind;
use ttd_format::trace::{ChunkBuilder, Item, Trace, Writer};
use ttd_format::{CodeId, Encoder, FrameId, ObjectId, Part, Step, Token, Value};

const CHUNKS: u64 = 3000;
const CALLS_IN_CHUNK: u64 = 6700;
const STEPS_IN_CALL: u64 = 5;
const CODES: u32 = 20_000;

fn call(number: u64) -> [Token<'static>; 14] {
    let (object, int) = (ObjectId(number + 100), Token::Value(Value::Int(number as i64)));
    [
        Token::Call { code: CodeId(number as u32 % 7), from: 20, count: 1 },
        Token::Value(Value::Object(ObjectId(3))),
        Token::Line { at: 2 },
        Token::Snapshot { object, kind: Kind::List, shallow: false, fields: 0, items: 1 },
        int,
        Token::Local { slot: 1 },
        Token::Value(Value::Object(object)),
        Token::Line { at: 9 },
        Token::Set { object: ObjectId(number % 50), part: Part::Fields, index: 4 },
        int,
        Token::LocalAdd { slot: 2, delta: 1 },
        Token::Line { at: 200 },
        Token::Return { at: 210 },
        Token::Value(Value::None),
    ]
}

fn main() -> Result<(), Box<dyn Error>> {
    let file = tempfile::NamedTempFile::new()?;
    let mut writer = Writer::new(file.as_file())?;
    let process = writer.process(Process::default())?;
    (0..CODES).try_for_each(|id| writer.code(Code { id: CodeId(id), ..Code::default() }))?;

    let (mut builder, mut items) = (ChunkBuilder::default(), Vec::new());
    let (mut building, mut writing) = (Duration::ZERO, Duration::ZERO);
    for first in (0..=CHUNKS).map(|chunk| chunk * CALLS_IN_CHUNK) {
        let mut encoder = Encoder::new(Vec::new());
        let first_step = Step(first * STEPS_IN_CALL);
        encoder.put(Token::Chunk { first_step, next_frame: FrameId(first), fresh: first == 0 });
        (first..first + CALLS_IN_CHUNK).flat_map(call).for_each(|token| encoder.put(token));

        let start = Instant::now();
        builder.feed(&encoder.sink, &mut items)?;
        building += start.elapsed();
        let start = Instant::now();
        if let Some(Item::Chunk(chunk)) = items.pop() {
            writer.chunk(process, &chunk)?;
        }
        writing += start.elapsed();
    }
    writer.finish()?;

    let millions = (CHUNKS * CALLS_IN_CHUNK * call(0).len() as u64) as f64 / 1e6;
    println!("building: {:.0} million tokens a second", millions / building.as_secs_f64());
    println!("writing:  {:.0} million tokens a second", millions / writing.as_secs_f64());
    let start = Instant::now();
    let trace = Trace::open(file.path())?;
    println!("opening:  {:.2?} for {} steps", start.elapsed(), trace.processes()[0].steps().end);
    Ok(())
}
