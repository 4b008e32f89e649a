//! Streams into chunks, chunks into files, and files back.

use std::collections::BTreeSet;
use std::io::Cursor;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use ttd_format::meta::{Announcement, Code, Process};
use ttd_format::object::Kind;
use ttd_format::trace::*;
use ttd_format::*;

fn opening(first_step: u64) -> Token<'static> {
    Token::Chunk { first_step: Step(first_step), next_frame: FrameId(3), fresh: first_step == 0 }
}

fn snapshot(id: u64, items: u32) -> Token<'static> {
    Token::Snapshot { object: ObjectId(id), kind: Kind::List, shallow: false, fields: 0, items }
}

fn object(id: u64) -> Token<'static> {
    Token::Value(Value::Object(ObjectId(id)))
}

fn encode(tokens: &[Token<'_>]) -> Vec<u8> {
    let mut encoder = Encoder::new(Vec::new());
    tokens.iter().for_each(|&token| encoder.put(token));
    encoder.sink
}

/// A token with its values, and texts between any two of them.
fn group() -> impl Strategy<Value = Vec<Token<'static>>> {
    let head = prop_oneof![
        any::<u32>().prop_map(|at| Token::Line { at }),
        (0..9_u32, 0..4_u32).prop_map(|(code, count)| Token::Call {
            code: CodeId(code),
            from: 1,
            count
        }),
        Just(Token::Raise { at: 300 }),
        Just(Token::Task),
        Just(Token::Pop),
        (0..600_u64, 0..5_u32).prop_map(|(id, items)| snapshot(id, items)),
        (0..600_u64).prop_map(|id| Token::Set {
            object: ObjectId(id),
            part: Part::Items,
            index: 0
        }),
    ];
    let value = prop_oneof![
        any::<i64>().prop_map(Value::Int),
        Just(Value::Float(0.1)),
        (0..600_u64).prop_map(|id| Value::Object(ObjectId(id))),
    ];
    (head, prop::collection::vec((value, any::<bool>()), 5)).prop_map(|(head, values)| {
        let mut tokens = vec![head];
        for (value, has_text) in values.into_iter().take(head.values() as usize) {
            tokens.extend(has_text.then_some(Token::Text(b"some text")));
            tokens.push(Token::Value(value));
        }
        tokens
    })
}

fn stream() -> impl Strategy<Value = Vec<Token<'static>>> {
    prop::collection::vec(prop::collection::vec(group(), 0..20), 1..4).prop_map(|chunks| {
        let mut tokens = Vec::<Token<'_>>::new();
        for groups in chunks {
            tokens.push(opening(tokens.iter().filter(|token| token.is_step()).count() as u64));
            tokens.extend(groups.concat());
        }
        tokens
    })
}

fn write(chunks: &[Chunk]) -> Vec<u8> {
    let mut writer = Writer::new(Cursor::new(Vec::new())).unwrap();
    let process = writer.process(Process { pid: 7, ..Process::default() }).unwrap();
    chunks.iter().for_each(|chunk| writer.chunk(process, chunk).unwrap());
    writer.finish().unwrap().into_inner()
}

fn read(trace: &Trace, info: &ChunkInfo) -> Result<Chunk, TraceError> {
    let texts = trace.texts(info)?;
    Ok(Chunk {
        summary: info.summary.clone(),
        directory: trace.directory(info)?,
        events: trace.events(info)?,
        texts: encode(&texts.iter().map(Token::Text).collect::<Vec<_>>()),
    })
}

/// The chunks that are not damaged.
fn read_all(trace: &Trace) -> Vec<Chunk> {
    let infos = trace.processes().iter().flat_map(|process| &process.chunks);
    infos.filter_map(|info| read(trace, info).ok()).collect()
}

fn three_chunks() -> Vec<Chunk> {
    let tokens = [0, 1, 2].map(|step| [opening(step), Token::Text(b"hi"), Token::Line { at: 1 }]);
    ChunkBuilder::split(&encode(tokens.as_flattened())).unwrap()
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 48,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_stream_survives_any_split_and_the_file(tokens in stream(), piece in 1..40_usize) {
        let (mut builder, mut items) = (ChunkBuilder::default(), Vec::new());
        encode(&tokens).chunks(piece).for_each(|bytes| builder.feed(bytes, &mut items).unwrap());
        items.extend(builder.unfinished().map(|chunk| Item::Chunk(chunk.into())));
        let chunks = ChunkBuilder::split(&encode(&tokens)).unwrap();
        prop_assert!(items.into_iter().eq(chunks.iter().map(|chunk| Item::Chunk(chunk.clone().into()))));

        let parts = tokens.chunk_by(|_, next| !matches!(next, Token::Chunk { .. }));
        prop_assert_eq!(parts.clone().count(), chunks.len());
        for (part, chunk) in parts.zip(&chunks) {
            let (texts, events): (Vec<_>, Vec<_>) =
                part.iter().copied().partition(|token| matches!(token, Token::Text(_)));
            prop_assert_eq!((&chunk.events, &chunk.texts), (&encode(&events), &encode(&texts)));
            let steps = events.iter().filter(|token| token.is_step()).count();
            prop_assert_eq!(chunk.summary.steps, steps as u64);
            let snapshotted = events.iter().filter_map(|token| match token {
                Token::Snapshot { object, .. } => Some(object.0),
                _ => None,
            });
            let snapshotted: BTreeSet<_> = snapshotted.collect();
            prop_assert!(chunk.directory.snapshotted.iter().eq(snapshotted.iter().copied()));
            let set = &chunk.directory.snapshotted;
            prop_assert!((0..601).all(|id| set.contains(id) == snapshotted.contains(&id)));
        }
        prop_assert_eq!(read_all(&Trace::from_bytes(write(&chunks)).unwrap()), chunks);
    }

    #[test]
    fn a_stream_cut_anywhere_keeps_its_whole_groups(groups in prop::collection::vec(group(), 0..8)) {
        let whole = |count: usize| encode(&[vec![opening(0)], groups[..count].concat()].concat());
        let bytes = whole(groups.len());
        for cut in whole(0).len()..=bytes.len() {
            let kept = (0..=groups.len()).map(whole).rfind(|bytes| bytes.len() <= cut).unwrap();
            let expected = ChunkBuilder::split(&kept).unwrap().remove(0);
            let found = ChunkBuilder::split(&bytes[..cut]).unwrap().remove(0);
            prop_assert!(found.texts.starts_with(&expected.texts));
            prop_assert_eq!(Chunk { texts: expected.texts.clone(), ..found }, expected);
        }
    }
}

#[test]
fn the_directory_and_index_say_where_things_happen() {
    let (line, none) = (Token::Line { at: 0 }, Token::Value(Value::None));
    #[rustfmt::skip]
    let tokens = [
        opening(0), Token::Strand { strand: StrandId(2), thread: 1 },
        Token::Frame { frame: FrameId(1), code: CodeId(8), at: 0, count: 0 },
        snapshot(1, 0), snapshot(2, 0), Token::Task, object(2), object(1),
        Token::Call { code: CodeId(5), from: 0, count: 0 }, Token::Unchecked, line,
        opening(2), Token::Output { stream: Stream::Stdout, ago: 0 }, none,
        Token::Swept, snapshot(1, 0), snapshot(3, 0),
        Token::Splice { object: ObjectId(2), part: Part::Items, start: 0, removed: 0, count: 0 },
        Token::Drift { object: ObjectId(2), since: Step(1), start: 2, end: 4 },
        Token::Raise { at: 0 }, object(3), Token::Mark, none, Token::Unchecked, line,
        opening(4), Token::Unchecked, Token::Uncaught, object(3),
        Token::End { ending: Ending::Finished },
    ];
    let chunks = ChunkBuilder::split(&encode(&tokens)).unwrap();
    let set = |ids: &[u64]| ids.iter().copied().collect::<IdSet>();
    let first = Directory {
        snapshotted: set(&[1, 2]),
        codes: set(&[5, 8]),
        frames: set(&[1]),
        strands: vec![(StrandId(2), 1)],
        tasks: set(&[2]),
        ..Directory::default()
    };
    let second = Directory {
        snapshotted: set(&[1, 3]),
        changed: set(&[2]),
        drifts: vec![Drift {
            object: ObjectId(2),
            since: Step(1),
            until: Step(2),
            start: 2,
            end: 4,
        }],
        raises: vec![Raise { step: Step(2), exception: Some(ObjectId(3)) }],
        marks: vec![Step(2)],
        outputs: set(&[1]),
        ..Directory::default()
    };
    assert_eq!([&chunks[0].directory, &chunks[1].directory], [&first, &second]);
    assert_eq!(chunks[1].summary.new_objects, ObjectId(3)..ObjectId(4));
    assert_eq!(chunks[1].summary.drift_since, Some(Step(1)));

    let trace = Trace::from_bytes(write(&chunks)).unwrap();
    let process = &trace.processes()[0];
    assert_eq!(process.steps(), Step(0)..Step(4));
    assert_eq!([1, 2, 4].map(|step| process.chunk_of(Step(step))), [Some(0), Some(1), None]);
    assert_eq!(process.unchecked_from, Some(Step(3)));
    assert_eq!((process.uncaught, process.ending), (Some(ObjectId(3)), Some(Ending::Finished)));
}

#[test]
fn announcements_come_out_and_stray_values_are_refused() {
    let announcement = Announcement::Fault("out of memory".into());
    let (mut builder, mut items) = (ChunkBuilder::default(), Vec::new());
    builder.feed(&encode(&[Token::Meta(&announcement.to_bytes())]), &mut items).unwrap();
    assert_eq!((items, builder.unfinished()), (vec![Item::Announcement(announcement)], None));
    for stray in [vec![opening(0), object(1)], vec![opening(0), Token::Mark, Token::Pop]] {
        assert_eq!(ChunkBuilder::split(&encode(&stray)), Err(BuildError::Malformed));
    }
}

#[test]
fn a_file_cut_anywhere_yields_its_whole_chunks() {
    let chunks = three_chunks();
    let file = write(&chunks);
    let mut counts = Vec::new();
    for cut in 0..file.len() {
        match Trace::from_bytes(file[..cut].to_vec()) {
            Ok(trace) => {
                let found = read_all(&trace);
                assert!(!trace.is_indexed() && chunks.starts_with(&found));
                counts.push(found.len());
            }
            Err(error) => assert!(cut < 12 && matches!(error, TraceError::NotATrace)),
        }
    }
    counts.dedup();
    assert_eq!(counts, [0, 1, 2, 3]);
}

#[test]
fn a_damaged_byte_costs_at_most_one_chunk() {
    let chunks = three_chunks();
    let indexed = write(&chunks);
    for file in [&indexed[..], &indexed[..indexed.len() - 1]] {
        let mut counts = BTreeSet::new();
        for place in 12..file.len() {
            let mut damaged = file.to_vec();
            damaged[place] ^= 0x41;
            let found = read_all(&Trace::from_bytes(damaged).unwrap());
            assert!(found.iter().all(|chunk| chunks.contains(chunk)));
            counts.insert(found.len());
        }
        assert_eq!(counts, BTreeSet::from([2, 3]));
    }
}

#[test]
fn other_files_are_refused() {
    let mut newer = write(&[]);
    newer[8] += 1;
    assert!(matches!(Trace::from_bytes(newer), Err(TraceError::Newer(v)) if v == VERSION + 1));
    assert!(matches!(Trace::from_bytes(b"print('hello')\n"), Err(TraceError::NotATrace)));
    assert!(matches!(Trace::open(&std::env::temp_dir()), Err(TraceError::NotATrace)));
}

#[test]
fn provisional_chunks_last_until_their_process_has_a_real_one() {
    let (file, chunks) = (tempfile::NamedTempFile::new().unwrap(), three_chunks());
    let on_disk = || read_all(&Trace::open(file.path()).unwrap());
    let mut writer = Writer::new(file.as_file()).unwrap();
    let [busy, idle] = [(); 2].map(|()| writer.process(Process::default()).unwrap());
    let bulky = Chunk { events: (0..=255).collect(), ..chunks[0].clone() };
    writer.provisional(busy, &bulky).unwrap();
    writer.provisional(idle, &chunks[2]).unwrap();
    writer.flush().unwrap();
    assert_eq!(on_disk(), [bulky, chunks[2].clone()]);
    writer.chunk(busy, &chunks[0]).unwrap();
    assert_eq!(on_disk(), [chunks[0].clone(), chunks[2].clone()]);
    writer.finish().unwrap();
    assert!(Trace::open(file.path()).unwrap().is_indexed());
    assert_eq!(on_disk(), chunks[..1]);
}

#[test]
fn codes_and_sources_are_found_by_id() {
    let mut writer = Writer::new(Cursor::new(Vec::new())).unwrap();
    let source = writer.source("pass\n").unwrap();
    assert_eq!(writer.source("pass\n").unwrap(), source);
    let code = |id| Code { id: CodeId(id), source: Some(source), ..Code::default() };
    let ids = (0..300).map(|number| number * 11 % 301);
    ids.clone().for_each(|id| writer.code(code(id)).unwrap());
    let trace = Trace::from_bytes(writer.finish().unwrap().into_inner()).unwrap();
    ids.for_each(|id| assert_eq!(trace.code(CodeId(id)).unwrap(), &code(id)));
    assert!(matches!(trace.code(CodeId(290)), Err(TraceError::MissingCode(_))));
    assert_eq!((trace.codes().count(), trace.source(&source).unwrap()), (300, "pass\n"));
}
