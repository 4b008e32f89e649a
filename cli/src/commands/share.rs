//! `ttd share`: a copy of a trace to attach to a bug report.

use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Result, anyhow, bail, ensure};
use bytesize::ByteSize;
use ttd_format::Step;
use ttd_format::trace::{Trace, is_trace};
use ttd_replayer::text::inert;
use ttd_replayer::tools::share::{self, Identity, ProcessCopy, SharedCopy};

use super::secrets::{self, Removals};
use crate::open::{TraceArgument, archive, unredacted};
use crate::present::labelled;

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    trace: TraceArgument,
    /// Where the copy goes; a name that ends in .zip makes a zip, which GitHub accepts
    #[arg(short, long, value_name = "FILE", default_value = "trace.zip")]
    output: PathBuf,
    /// The most that the copy may take, such as 500K or 25M
    #[arg(long, value_name = "SIZE", default_value = "10MB")]
    max_size: ByteSize,
    /// The first step to keep [default: as many as fit before the failure, or else the end]
    #[arg(long, value_name = "N")]
    from: Option<u64>,
    /// The last step to keep
    #[arg(long, value_name = "N")]
    to: Option<u64>,
    /// Keep the steps of this process alone, as `ttd info` numbers them
    #[arg(long, value_name = "N")]
    process: Option<u32>,
    /// Leave out strings, bytes, output and arguments
    #[arg(long)]
    drop_text: bool,
    /// Leave out source files and bytecode
    #[arg(long)]
    drop_sources: bool,
    #[command(flatten)]
    removals: Removals,
}

pub fn run(options: &Options) -> Result<()> {
    let output = &options.output;
    let unwritable = |cause: anyhow::Error| {
        anyhow!("cannot write {}: {cause}; choose another file with -o", output.display())
    };
    check_replaceable(output, &unredacted::file_for(&options.trace.path)).map_err(unwritable)?;
    let is_zip = output.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("zip"));
    let wanted = share::Options {
        max_size: match is_zip {
            true => options.max_size.0.saturating_sub(archive::OVERHEAD).min(archive::MAX_TRACE),
            false => options.max_size.0,
        },
        process: options.process,
        from: options.from.map(Step),
        to: options.to.map(Step),
        drop_text: options.drop_text,
        drop_sources: options.drop_sources,
        identity: identity(),
    };
    let (copy, secrets) = options.trace.read(|trace| {
        let trace = options.removals.apply(trace)?;
        Ok((SharedCopy::of(&trace, wanted.clone())?, secrets::summary(&trace)))
    })?;
    if copy.size() > wanted.max_size {
        let (what, advice) = match wanted.has_range() {
            true => ("these steps take", "choose fewer"),
            false => ("the smallest copy takes", "try --drop-text or --drop-sources"),
        };
        let (size, limit) = (ByteSize(copy.size()).display().si(), options.max_size.display().si());
        bail!("{what} {size}, which does not fit in {limit}; raise --max-size, or {advice}");
    }
    let size = write(output, is_zip, &copy.bytes).map_err(unwritable)?;

    let mut out = io::stdout().lock();
    writeln!(out, "Wrote {} ({})", output.display(), ByteSize(size).display().si())?;
    for (label, value) in rows(&copy, options).into_iter().chain([("Secrets", secrets)]) {
        writeln!(out, "  {label:<11}{}", inert(&value))?;
    }
    Ok(secrets::write_suspects(&mut out, &Trace::from_bytes(copy.bytes)?)?)
}

pub fn identity() -> Identity {
    let variable = |name| env::var(name).ok();
    let host = fs::read_to_string("/proc/sys/kernel/hostname").ok();
    Identity {
        home: env::home_dir().map(|home| home.display().to_string()),
        users: ["USER", "LOGNAME", "SUDO_USER"].into_iter().filter_map(variable).collect(),
        host: host.map(|host| host.trim().into()),
    }
}

fn check_replaceable(output: &Path, input: &Path) -> Result<()> {
    let existing = match output.metadata() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
        other => other?,
    };
    let is_input = |it: fs::Metadata| (it.dev(), it.ino()) == (existing.dev(), existing.ino());
    ensure!(!input.metadata().is_ok_and(is_input), "it is the trace that is being copied");
    let is_empty = existing.is_file() && existing.len() == 0;
    ensure!(
        is_empty || is_trace(output)? || archive::holds_only_a_trace(output),
        "it exists and is not a trace"
    );
    Ok(())
}

/// The file appears whole or not at all, and is readable by its owner alone.
fn write(path: &Path, is_zip: bool, trace: &[u8]) -> Result<u64> {
    let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
    let mut hidden =
        tempfile::Builder::new().prefix(".ttd-").tempfile_in(path.parent().unwrap_or(&path))?;
    match is_zip {
        true => archive::write(hidden.as_file_mut(), trace)?,
        false => hidden.write_all(trace)?,
    }
    Ok(hidden.persist(&path).map_err(|failed| failed.error)?.metadata()?.len())
}

fn rows(copy: &SharedCopy, options: &Options) -> Vec<(&'static str, String)> {
    let parts = copy.parts.iter().filter(|part| !part.all_steps.is_empty());
    let parts = parts.map(|part| match copy.parts.len() {
        1 => steps(part),
        _ => format!("process {}: {}", part.process, steps(part)),
    });
    let files = copy.files.iter().map(|(file, lines)| match lines {
        Some(lines) => format!("{file} ({})", counted(*lines as u64, "line")),
        None => format!("{file} (names and line numbers, no source)"),
    });
    let mut rows = labelled("Steps", parts);
    rows.extend(labelled("Files", files));
    let values = match options.drop_text {
        true => "numbers and structure; strings, bytes, output and arguments were dropped".into(),
        false => format!(
            "all that these steps can reach, and {} of output",
            counted(copy.outputs, "piece")
        ),
    };
    rows.push(("Values", values));
    if copy.emptied > 0 {
        let objects = counted(copy.emptied as u64, "object");
        rows.push(("Left out", format!("the contents of {objects}, for size")));
    }
    rows.push((
        "Paths",
        "relative; labels such as <ttd:home> stand for directories, user and host".into(),
    ));
    rows
}

fn steps(ProcessCopy { steps, all_steps, crash, .. }: &ProcessCopy) -> String {
    if steps.is_empty() {
        return "none".into();
    }
    let (count, all) = (steps.end.0 - steps.start.0, all_steps.end.0 - all_steps.start.0);
    let share = if count == all { format!("all {all}") } else { format!("{count} of {all}") };
    let failure = match crash {
        Some(step) if steps.contains(step) => format!(", with the failure at step {step}"),
        Some(step) => format!(", without the failure at step {step}"),
        None => String::new(),
    };
    format!("{} to {} ({share}){failure}", steps.start, steps.end.0 - 1)
}

fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
