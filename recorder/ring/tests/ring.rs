//! The shared buffer, with threads as its two ends.

use std::thread;
use std::time::Duration;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use tempfile::{TempDir, tempdir};
use ttd_format::{CodeId, Sink, TOKEN_ROOM};
use ttd_ring::{Hub, Producer, Settings};

const SEVERAL_LAPS: usize = 5 << 20;

fn session() -> (TempDir, Hub) {
    let directory = tempdir().unwrap();
    let hub = Hub::create(directory.path()).unwrap();
    (directory, hub)
}

/// Writes pieces of these lengths, over and over, for several laps of the ring.
fn write_pieces(sink: &mut impl Sink, lengths: &[usize]) {
    let pattern: Vec<u8> = (0..=250).cycle().take(400_000).collect();
    let mut total = 0;
    for &length in lengths.iter().cycle() {
        let piece = &pattern[total % 251..][..length];
        if length <= TOKEN_ROOM {
            sink.write(|room| {
                room.fill(0xff);
                room[..length].copy_from_slice(piece);
                length
            });
        } else {
            sink.write_all(piece);
        }
        total += length;
        if total > SEVERAL_LAPS {
            return;
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 12,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn every_byte_arrives_in_order(
        lengths in prop::collection::vec(prop_oneof![20 => 1..=TOKEN_ROOM, 1 => 65..300_000_usize], 1..30),
    ) {
        let mut expected = Vec::new();
        write_pieces(&mut expected, &lengths);
        let (directory, hub) = session();
        let _presence = hub.attend().unwrap();
        let mut producer = Producer::attach(directory.path()).unwrap();
        let mut consumer = hub.accept().unwrap().remove(0);
        let mut received = Vec::new();
        thread::scope(|scope| {
            let writing = scope.spawn(|| {
                write_pieces(&mut producer, &lengths);
                producer.publish();
            });
            while !writing.is_finished() {
                hub.wait(Duration::from_millis(1));
                consumer.drain(|bytes| received.extend_from_slice(bytes));
            }
        });
        consumer.drain(|bytes| received.extend_from_slice(bytes));
        prop_assert_eq!(producer.written(), expected.len() as u64);
        prop_assert!(received == expected);
    }
}

#[test]
fn only_what_was_published_outlives_the_producer() {
    let (directory, hub) = session();
    let _presence = hub.attend().unwrap();
    let mut producer = Producer::attach(directory.path()).unwrap();
    producer.write_all(b"kept");
    producer.publish();
    producer.write_all(b"lost");
    drop(producer);
    let mut received = Vec::new();
    hub.accept().unwrap()[0].drain(|bytes| received.extend_from_slice(bytes));
    assert_eq!(received, b"kept");
    assert_eq!(directory.path().read_dir().unwrap().count(), 1, "only the control page stays");
}

#[test]
fn a_producer_never_waits_for_a_dead_collector() {
    let (directory, hub) = session();
    let mut producer = thread::scope(|scope| {
        let dying = scope.spawn(|| {
            std::mem::forget(hub.attend().unwrap());
            Producer::attach(directory.path()).unwrap()
        });
        dying.join().unwrap()
    });
    write_pieces(&mut producer, &[7, 100_000]);
    assert!(producer.is_closed());
    assert!(producer.written() > SEVERAL_LAPS as u64);
    assert!(Producer::attach(directory.path()).is_err());
}

#[test]
fn dropping_a_consumer_closes_its_producer_alone() {
    let (directory, hub) = session();
    let _presence = hub.attend().unwrap();
    let [mut first, mut second] = [(); 2].map(|()| Producer::attach(directory.path()).unwrap());
    let mut consumers = hub.accept().unwrap();
    consumers.remove(0);
    write_pieces(&mut first, &[100_000]);
    second.write_all(&[0; 1 << 20]);
    assert_eq!((first.is_closed(), second.is_closed()), (true, false));
    assert_eq!([first.next_code_id(), second.next_code_id()], [CodeId(0), CodeId(1)]);
}

#[test]
fn a_detached_producer_swallows_everything() {
    let mut producer = Producer::detached();
    producer.publish();
    producer.write(|_| 3);
    producer.write_all(&[0; 5000]);
    assert_eq!((producer.written(), producer.is_closed()), (5003, true));
}

#[test]
fn settings_keep_a_directory_that_is_not_utf8() {
    use std::os::unix::ffi::OsStrExt;
    let session = tempdir().unwrap();
    let directory = std::ffi::OsStr::from_bytes(b"/caf\xe9").into();
    let settings = Settings { directory, only: vec!["shop.*".into()], ..Settings::default() };
    settings.store(session.path()).unwrap();
    assert_eq!(Settings::load(session.path()).unwrap(), settings);
}
