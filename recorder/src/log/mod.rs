//! The stream of tokens: its steps, its chunks and their texts.

use std::ops::Range;

use ttd_format::meta::Announcement;
use ttd_format::{Encoder, FrameId, Prepared, Step, TextId, Token, Value};
use ttd_ring::{BURST, Burst, Producer};

/// Small enough to decode at once, large enough to compress well.
const CHUNK_BYTES: u64 = 256 << 10;
/// A small trace is cut finer, into at least this many chunks.
const FEWEST_CHUNKS: u64 = 16;
/// Unasked, a fresh chunk follows this many times its own cost in other tokens.
const FRESH_SPACING: u64 = 16;
/// A trace below this size can overflow with what the collector has yet to read.
const SMALL_TRACE: u64 = 8 << 20;
const TEXT_CACHE: usize = 1 << 13;

#[derive(Clone, Copy, Default)]
struct CachedText {
    hash: u64,
    chunk: u32,
    id: TextId,
}

/// A run of line steps, encoded ahead of time.
#[derive(Clone, Copy, Default)]
pub struct LineSteps {
    pub count: u8,
    tokens: Prepared,
}

impl LineSteps {
    pub fn new(instructions: impl IntoIterator<Item = u32>) -> Self {
        let (mut encoder, mut count) = (Encoder::new(Prepared::default()), 0);
        for at in instructions {
            encoder.put(Token::Line { at });
            count += 1;
        }
        Self { count, tokens: encoder.sink }
    }
}

/// How many values, each with a token, a [`BurstWriter`] has room for beside a step's own tokens.
pub const MOST_VALUES: usize = 32;
const _: () = assert!(MOST_VALUES * 17 + 2 * ttd_format::TOKEN_ROOM <= BURST);

/// Writes a few tokens with no further check. They count only once they are kept.
pub struct BurstWriter<'a> {
    pub encoder: Encoder<Burst<'a>>,
    steps: &'a mut u64,
}

impl BurstWriter<'_> {
    #[inline(always)]
    pub fn keep(self, steps: u32) {
        self.encoder.sink.keep(steps > 0);
        *self.steps += u64::from(steps);
    }

    #[inline(always)]
    pub fn keep_with(mut self, lines: &LineSteps, publishes: bool) {
        self.encoder.prepared(&lines.tokens);
        self.encoder.sink.keep(publishes);
        *self.steps += u64::from(lines.count);
    }
}

/// The texts that the chunk has defined, as far as they are remembered.
pub struct Texts {
    cache: Box<[CachedText; TEXT_CACHE]>,
    chunk: u32,
    next: TextId,
}

impl Texts {
    #[inline(always)]
    pub fn get(&self, hash: u64) -> Option<TextId> {
        let cached = self.cache[hash as usize % TEXT_CACHE];
        (cached.hash == hash && cached.chunk == self.chunk).then_some(cached.id)
    }
}

pub struct Log {
    encoder: Encoder<Producer>,
    /// How many steps have been written.
    pub steps: u64,
    /// The count of steps once those that have begun are written.
    begun: u64,
    pub next_frame: FrameId,
    /// Counts chunks from 1.
    pub chunk: u32,
    chunk_end: u64,
    /// The most bytes that the trace may take.
    pub max_size: u64,
    fresh_chunks: u64,
    /// The bytes in which the latest fresh chunk wrote every object.
    renewal: Range<u64>,
    texts: Texts,
}

impl Log {
    /// `chunk` and `next_frame` are where a parent process had got to.
    pub fn new(producer: Producer, chunk: u32, next_frame: FrameId, max_size: u64) -> Self {
        let cache =
            vec![CachedText::default(); TEXT_CACHE].try_into().unwrap_or_else(|_| unreachable!());
        let encoder = Encoder::new(producer);
        Self {
            encoder,
            steps: 0,
            begun: 0,
            next_frame,
            chunk,
            chunk_end: 0,
            max_size,
            fresh_chunks: 0,
            renewal: 0..0,
            texts: Texts { cache, chunk, next: TextId(0) },
        }
    }

    pub fn producer(&mut self) -> &mut Producer {
        &mut self.encoder.sink
    }

    #[inline(always)]
    pub fn put(&mut self, token: Token<'_>) {
        self.encoder.put(token);
    }

    #[inline(always)]
    pub fn value(&mut self, value: Value) {
        self.encoder.value(value);
    }

    pub fn announce(&mut self, announcement: &Announcement) {
        self.put(Token::Meta(&announcement.to_bytes()));
    }

    /// From here to [`Self::end_step`] the program does nothing, so what is read holds at that step.
    #[inline(always)]
    pub fn begin_step(&mut self) {
        self.begin_steps(1);
    }

    #[inline(always)]
    pub fn begin_steps(&mut self, count: u32) {
        self.begun = self.steps + u64::from(count);
    }

    #[inline(always)]
    pub fn lines(&mut self, lines: &LineSteps) {
        self.encoder.prepared(&lines.tokens);
        self.steps += u64::from(lines.count);
        self.encoder.sink.publish();
    }

    /// The first step that a value read now says nothing about.
    #[inline(always)]
    pub fn horizon(&self) -> u64 {
        self.begun.max(self.steps)
    }

    /// `None` if the chunk is full or the ring's block nearly so.
    #[inline(always)]
    pub fn burst(&mut self) -> Option<(BurstWriter<'_>, &Texts)> {
        Some((
            BurstWriter { encoder: self.encoder.through(Producer::burst)?, steps: &mut self.steps },
            &self.texts,
        ))
    }

    pub fn cancel_step(&mut self) {
        self.begun = self.steps;
    }

    /// Follows a step's token and values.
    #[inline(always)]
    pub fn end_step(&mut self) {
        self.steps += 1;
        self.encoder.sink.publish();
    }

    #[inline(always)]
    pub fn is_chunk_full(&self) -> bool {
        self.encoder.sink.written() >= self.chunk_end
    }

    /// Far past full, as while a large heap is first captured.
    pub fn is_chunk_overfull(&self) -> bool {
        self.encoder.sink.written() >= self.chunk_end + 4 * self.chunk_bytes()
    }

    fn chunk_bytes(&self) -> u64 {
        CHUNK_BYTES.min(self.max_size / FEWEST_CHUNKS)
    }

    /// Whether the next chunk should be fresh, so that the trace can drop all before it. Only the
    /// collector knows what the log takes compressed, so it asks if room runs short.
    pub fn is_fresh_due(&self, heap_bytes: u64) -> bool {
        let producer = &self.encoder.sink;
        let since = producer.written() - self.renewal.end;
        let cost = heap_bytes.max(self.renewal.end - self.renewal.start);
        let spacing = if self.max_size < SMALL_TRACE { 1 } else { FRESH_SPACING };
        since >= (self.max_size / 4).max(spacing * cost)
            || since >= cost && producer.fresh_asked_after() == self.fresh_chunks
    }

    /// Every object has been written since the fresh chunk began.
    pub fn end_renewal(&mut self) {
        self.renewal.end = self.encoder.sink.written();
    }

    pub fn start_chunk(&mut self, fresh: bool) {
        self.chunk += 1;
        (self.texts.chunk, self.texts.next) = (self.chunk, TextId(0));
        let written = self.encoder.sink.written();
        self.end_chunk_at(written + self.chunk_bytes());
        if fresh {
            (self.fresh_chunks, self.renewal) = (self.fresh_chunks + 1, written..written);
        }
        self.put(Token::Chunk { first_step: Step(self.steps), next_frame: self.next_frame, fresh });
    }

    /// Lengthens the chunk by a multiple of what `describe` writes, so that describing a deep
    /// stack again in each chunk stays a small share of the log.
    /// Says whether the description was long enough to matter.
    pub fn allow_for_description(&mut self, started_at: u64) -> bool {
        let written = self.encoder.sink.written() - started_at;
        self.end_chunk_at(self.chunk_end + 4 * written.saturating_sub(self.chunk_bytes() / 16));
        written > self.chunk_bytes()
    }

    /// Has the next step start a chunk.
    pub fn end_chunk_soon(&mut self) {
        self.end_chunk_at(self.chunk_end.min(self.encoder.sink.written()));
    }

    fn end_chunk_at(&mut self, end: u64) {
        self.chunk_end = end;
        self.encoder.sink.end_bursts_at(end);
    }

    /// Defines a text that is unlikely to come again.
    pub fn passing_text(&mut self, content: &[u8]) -> TextId {
        self.put(Token::Text(content));
        self.texts.next.0 += 1;
        TextId(self.texts.next.0 - 1)
    }

    /// The id of the text with this hash, which is defined here unless the chunk has it already.
    #[inline]
    pub fn text<T: AsRef<[u8]>>(&mut self, hash: u64, content: impl FnOnce() -> T) -> TextId {
        self.texts.get(hash).unwrap_or_else(|| {
            let id = self.passing_text(content().as_ref());
            self.texts.cache[hash as usize % TEXT_CACHE] =
                CachedText { hash, chunk: self.chunk, id };
            id
        })
    }
}
