//! A trace taken apart, and put together again with valid checksums.

use std::error::Error;
use std::io::{self, Cursor};

use ttd_format::meta::Code;
use ttd_format::trace::{Chunk, ProcessInfo, SourceHash, Trace, Writer};
use ttd_format::{Encoder, Token};

#[derive(Clone)]
pub struct Parts {
    pub processes: Vec<(ProcessInfo, Vec<Chunk>)>,
    pub codes: Vec<Code>,
    /// Each under the hash that the codes know it by.
    pub sources: Vec<(SourceHash, String)>,
}

pub fn encode<'a>(tokens: impl IntoIterator<Item = Token<'a>>) -> Vec<u8> {
    let mut encoder = Encoder::new(Vec::new());
    tokens.into_iter().for_each(|token| encoder.put(token));
    encoder.sink
}

impl Parts {
    pub fn read(path: &str) -> Result<Self, Box<dyn Error>> {
        let trace = Trace::open(path.as_ref())?;
        let codes = Vec::from_iter(trace.codes().cloned());
        let mut sources = Vec::<(SourceHash, String)>::new();
        for hash in codes.iter().filter_map(|code| code.source) {
            if sources.iter().all(|(known, _)| *known != hash) {
                sources.push((hash, trace.source(&hash)?.into()));
            }
        }
        let mut processes = Vec::new();
        for process in trace.processes() {
            let mut chunks = Vec::new();
            for chunk in &process.chunks {
                chunks.push(Chunk {
                    summary: chunk.summary.clone(),
                    directory: trace.directory(chunk)?,
                    events: trace.events(chunk)?,
                    texts: encode(trace.texts(chunk)?.iter().map(Token::Text)),
                });
            }
            processes.push((process.clone(), chunks));
        }
        Ok(Self { processes, codes, sources })
    }

    pub fn write(mut self) -> io::Result<Vec<u8>> {
        let mut writer = Writer::new(Cursor::new(Vec::new()))?;
        for (old, text) in &self.sources {
            let new = writer.source(text)?;
            let users = self.codes.iter_mut().filter(|code| code.source == Some(*old));
            users.for_each(|code| code.source = Some(new));
        }
        self.codes.into_iter().try_for_each(|code| writer.code(code))?;
        for (info, chunks) in self.processes {
            let id = writer.process(info.process)?;
            chunks.iter().try_for_each(|chunk| writer.chunk(id, chunk))?;
            info.exit.into_iter().try_for_each(|exit| writer.exit(id, exit))?;
            info.fatal.into_iter().try_for_each(|fatal| writer.fatal(id, fatal))?;
            info.fault.into_iter().try_for_each(|fault| writer.fault(id, fault))?;
        }
        Ok(writer.finish()?.into_inner())
    }
}

/// Replaces a finished file's index, whose layout no public type gives access to.
pub fn edit_index(file: &mut Vec<u8>, edit: impl FnOnce(&mut Vec<u8>)) -> io::Result<()> {
    let trailer = file.split_off(file.len() - 16);
    let offset = u64::from_le_bytes(*trailer.first_chunk().expect("it has 16 bytes"));
    let old = file.split_off(offset as usize);
    let mut raw = zstd::decode_all(&old[32..])?;
    edit(&mut raw);
    let payload = zstd::bulk::compress(&raw, 1)?;
    let checksum = *blake3::hash(&payload).as_bytes();
    let [stored, raw] = [&payload, &raw].map(|bytes| (bytes.len() as u32).to_le_bytes());
    let header = [&old[..5], &stored, &raw, &checksum[..16]].concat();
    let check = *blake3::hash(&header).as_bytes();
    let parts = [&header, &check[..3], &payload, &trailer[..8], &checksum[..4], &trailer[12..]];
    file.extend(parts.concat());
    Ok(())
}
