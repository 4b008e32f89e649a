//! Keeps a trace within a size, by dropping its oldest parts and moving the rest down in place.

use std::io::{self, Read, Seek, SeekFrom, Write};
use std::mem;
use std::ops::Range;

use super::{RESERVE, Writer, pack};
use crate::trace::index::{CodeOverBound, Entry};
use crate::trace::record::{self, Kind};
use crate::trace::retention::{Dropped, Piece, Retention};
use crate::trace::{Halt, ProcessId, SourceHash};

/// The file's header and trailer, and what the index takes beyond its entries.
const FRAMING: u64 = 1024;

/// Where an entry is, after the records that it points to.
struct Place {
    whole: Range<u64>,
    entry: u64,
}

pub(super) struct Bound {
    /// The bytes that entries may take, with their records and their part of the index.
    room: u64,
    used: u64,
    retention: Retention,
    /// One of each for every entry.
    pieces: Vec<Piece>,
    places: Vec<Place>,
}

impl Bound {
    /// The room for provisional chunks. They are also counted in `room`.
    pub fn provisional_room(&self) -> u64 {
        self.room / 4
    }

    pub fn add(&mut self, entry: &mut Entry, at: Range<u64>, packed: usize) {
        let start = entry.blocks_mut().map(|block| block.offset).min().unwrap_or(at.start);
        // An entry's own record takes at least what it does in the index, compressed or not.
        let size = at.end - start + (at.end - at.start).max(packed as u64);
        self.used += size;
        self.pieces.push(self.retention.add(entry, size));
        self.places.push(Place { whole: start..at.end, entry: at.start });
    }

    pub fn add_code(&mut self, source: Option<SourceHash>) {
        self.retention.add_code(source);
    }
}

impl<W: Read + Write + Seek> Writer<W> {
    /// A writer whose file never passes `size` bytes. It drops each code and source that no
    /// process keeps.
    pub fn bounded(file: W, size: u64) -> io::Result<Self> {
        let bound = Bound {
            room: (size - size / 64).saturating_sub(FRAMING),
            used: 0,
            retention: Retention::default(),
            pieces: Vec::new(),
            places: Vec::new(),
        };
        let mut writer = Self { bound: Some(bound), reserve: RESERVE, ..Self::new(file)? };
        writer.flush().map(|()| writer)
    }

    /// Keeps the code that is added next for as long as the process, or a later fork of it.
    pub fn keep_next_code(&mut self, process: ProcessId) {
        self.bound.iter_mut().for_each(|bound| bound.retention.keep_next_code(process));
    }

    /// Keeps a source until the process's next one, by when a code names it.
    pub fn keep_source(&mut self, process: ProcessId, source: SourceHash) {
        self.bound.iter_mut().for_each(|bound| bound.retention.keep_source(process, source));
    }

    /// No more chunks will come from the process, so it may be dropped whole.
    pub fn retire(&mut self, process: ProcessId) {
        self.bound.iter_mut().for_each(|bound| bound.retention.retire(process));
    }

    pub fn has_process(&self, process: ProcessId) -> bool {
        self.bound.as_ref().is_none_or(|bound| bound.retention.has(process))
    }

    pub fn has_source(&self, source: &SourceHash) -> bool {
        self.sources.contains(source)
    }

    /// If the process should soon write a fresh chunk, how many it has written so far.
    pub fn wants_fresh(&self, process: ProcessId) -> Option<u64> {
        let bound = self.bound.as_ref()?;
        bound.retention.overlong_stretch(process, bound.room / 2)
    }

    pub fn dropped(&self) -> Dropped {
        self.bound.as_ref().map(|bound| bound.retention.dropped()).unwrap_or_default()
    }

    /// Drops all that [`Self::finish`] would, so that [`Self::dropped`] has the last word.
    pub fn settle(&mut self) -> io::Result<()> {
        self.unfinished.clear();
        self.append_codes()?;
        self.make_room(self.dropped().lacks_objects)?;
        let explains_itself = |entry: &Entry| match entry {
            Entry::Chunk(chunk) => chunk.summary.steps > 0,
            entry => matches!(entry, Entry::Halt(_)),
        };
        if self.dropped().steps > 0 && !self.entries.iter().any(explains_itself) {
            self.halt(Halt::Bound)?;
        }
        Ok(())
    }

    /// Trims the trace if what is waiting to be written would not fit, or if `is_forced`.
    pub(super) fn make_room(&mut self, is_forced: bool) -> io::Result<()> {
        let provisional = self.provisional_size();
        let Some(bound) = &mut self.bound else { return Ok(()) };
        let is_full = bound.used + provisional > bound.room;
        if !is_full && !is_forced {
            return Ok(());
        }
        // Each trim moves all that stays, so it frees enough to be rare.
        let target = if is_full { (bound.room - provisional) / 4 * 3 } else { bound.room };
        let stays = bound.retention.choose(&self.entries, &bound.pieces, target, bound.room);
        let (pieces, places) = (mem::take(&mut bound.pieces), mem::take(&mut bound.places));
        let all = mem::take(&mut self.entries).into_iter().zip(pieces).zip(places).zip(stays);
        let (kept, dropped): (Vec<_>, Vec<_>) = all.partition(|(_, stays)| *stays);
        bound.used = kept.iter().map(|(((_, piece), _), _)| piece.size).sum();
        if bound.used > bound.room {
            return Err(io::Error::other(CodeOverBound));
        }
        if bound.used + provisional > bound.room {
            self.unfinished.clear();
        }

        // At any moment the file holds each entry that stays, and none whose records are gone.
        self.blank(self.length..self.length + self.provisional as u64)?;
        for (((entry, _), place), _) in dropped {
            if let Entry::Source(hash, _) = entry {
                self.sources.remove(&hash);
            }
            if place.whole.start < self.length {
                self.blank(place.entry..place.whole.end)?;
                self.blank(place.whole.start..place.entry)?;
            }
        }
        let mut end = record::FILE_HEADER as u64;
        self.sound_end = self.length;
        for (((mut entry, piece), place), _) in kept {
            let place = self.move_down(&mut entry, place, end)?;
            end = place.whole.end;
            self.entries.push(entry);
            if let Some(bound) = &mut self.bound {
                bound.pieces.push(piece);
                bound.places.push(place);
            }
        }
        (self.length, self.provisional, self.sound_end) = (end, 0, end);
        self.buffer.clear();
        Ok(())
    }

    /// Moves an entry and its records, from the file or the buffer, to the file at `to`.
    fn move_down(&mut self, entry: &mut Entry, from: Place, to: u64) -> io::Result<Place> {
        /// Other offsets can make an entry compress a little worse, so a smaller gap is left.
        const GROWTH: u64 = 64;
        let (start, is_written) = (from.whole.start, from.whole.start < self.length);
        let is_moving = start - to >= GROWTH;
        if is_written && !is_moving {
            return Ok(from);
        }
        let mut bytes = vec![0; (from.whole.end - start) as usize];
        if is_written {
            self.file.seek(SeekFrom::Start(start))?;
            self.file.read_exact(&mut bytes)?;
        } else {
            let buffered = &self.buffer[(start - self.length) as usize..];
            bytes.iter_mut().zip(buffered).for_each(|(byte, buffered)| *byte = *buffered);
        }
        let to = if is_moving { to } else { start };
        let records = from.entry - start;
        bytes.truncate(records as usize);
        entry.blocks_mut().for_each(|block| block.offset -= start - to);
        record::append(&mut bytes, to, &mut self.compressor, Kind::Entry, &pack(entry))?;
        self.file.seek(SeekFrom::Start(to))?;
        self.file.write_all(&bytes)?;
        let end = to + bytes.len() as u64;
        if is_written {
            self.blank(end.max(start)..from.whole.end)?;
        }
        Ok(Place { whole: to..end, entry: to + records })
    }

    fn blank(&mut self, range: Range<u64>) -> io::Result<()> {
        if range.is_empty() {
            return Ok(());
        }
        self.file.seek(SeekFrom::Start(range.start))?;
        self.file.write_all(&vec![0; (range.end - range.start) as usize])
    }
}
