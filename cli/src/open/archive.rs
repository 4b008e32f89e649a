//! A trace inside a zip file, which an issue tracker accepts as an attachment.

use std::fs::File;
use std::io::{BufReader, Read, Write};
use std::path::Path;

use anyhow::{Result, bail, ensure};
use bytesize::ByteSize;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

/// The trace is unpacked into memory.
pub const MAX_TRACE: u64 = 500_000_000;
/// More than a zip adds to its one entry.
pub const OVERHEAD: u64 = 256;
const MAX_ENTRIES: usize = 10_000;
const ENTRY: &str = "trace.ttd";

pub fn is_zip(path: &Path) -> bool {
    let mut start = [0; 4];
    path.is_file()
        && File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok()
        && start == *b"PK\x03\x04"
}

/// Whether the file is a zip that holds a trace and nothing else.
pub fn holds_only_a_trace(path: &Path) -> bool {
    is_zip(path) && open(path).is_ok_and(|zip| zip.len() == 1 && trace_entry(&zip).is_ok())
}

/// Reads the one trace in a zip, and no other entry.
pub fn read(path: &Path) -> Result<Vec<u8>> {
    let mut zip = open(path)?;
    let entry = zip.by_index(trace_entry(&zip)?)?;
    let (size, mut trace) = (entry.size(), Vec::new());
    check_size(size)?;
    entry.take(size + 1).read_to_end(&mut trace)?;
    ensure!(trace.len() as u64 == size, "the trace in the zip is not of the size that it states");
    Ok(trace)
}

/// A trace is compressed already, so it is stored as it is.
pub fn write(file: &mut File, trace: &[u8]) -> Result<()> {
    let mut zip = ZipWriter::new(file);
    let options = SimpleFileOptions::default().compression_method(CompressionMethod::Stored);
    zip.start_file(ENTRY, options.unix_permissions(0o600))?;
    zip.write_all(trace)?;
    zip.finish()?;
    Ok(())
}

fn open(path: &Path) -> Result<ZipArchive<BufReader<File>>> {
    let file = File::open(path)?;
    check_size(file.metadata()?.len().saturating_sub(OVERHEAD))?;
    let zip = ZipArchive::new(BufReader::new(file))?;
    ensure!(zip.len() <= MAX_ENTRIES, "the zip has more than {MAX_ENTRIES} entries");
    Ok(zip)
}

fn check_size(size: u64) -> Result<()> {
    let limit = ByteSize(MAX_TRACE).display().si();
    ensure!(size <= MAX_TRACE, "a zipped trace may take up to {limit}; unzip a larger one first");
    Ok(())
}

fn trace_entry(zip: &ZipArchive<BufReader<File>>) -> Result<usize> {
    // The Finder adds a twin of each file, which holds its attributes.
    let is_trace = |name: &str| name.ends_with(".ttd") && !name.starts_with("__MACOSX/");
    let names = zip.file_names().enumerate();
    let mut traces = names.filter(|(_, name)| name.as_ref().is_ok_and(|name| is_trace(name)));
    match (traces.next(), traces.next()) {
        (Some((index, _)), None) => Ok(index),
        (None, _) => bail!("the zip holds no .ttd file"),
        _ => bail!("the zip holds several .ttd files; unzip it and name one"),
    }
}
