//! Runs `ttd record` for an editor: passes on what it prints, and stops it when asked.

use std::io::Read;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};
use std::{fs, thread};

use anyhow::{Context, Result};

use super::transport::output;

/// How often to look for a request to stop.
const GLANCE: Duration = Duration::from_millis(20);
/// How long a program has to obey one signal before it gets the next.
const GRACE: Duration = Duration::from_secs(2);
/// How long to wait for the end of the output, which a daemon that it started may hold open.
const LINGER: Duration = Duration::from_millis(500);
/// The lines of stderr that explain a failure.
const LAST_LINES: usize = 8;

/// Returns the end of what it wrote to stderr.
pub fn run(mut command: Command, should_stop: impl Fn() -> bool) -> Result<String> {
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).process_group(0);
    // SAFETY: the closure runs between `fork` and `exec`, and makes only a system call.
    unsafe {
        // An editor may kill its adapter, and the program must not run on unseen.
        command.pre_exec(|| {
            libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGTERM);
            Ok(())
        });
    }
    let mut child = command.spawn().context("cannot run `ttd record`")?;
    let (recorder, (closed, tails)) = (child.id() as libc::pid_t, mpsc::channel());
    child.stdout.take().into_iter().for_each(|pipe| forward(pipe, "stdout", closed.clone()));
    child.stderr.take().into_iter().for_each(|pipe| forward(pipe, "stderr", closed.clone()));
    drop(closed);
    let (running, ended) = mpsc::channel::<()>();
    thread::spawn(move || drop((child.wait(), running)));

    let (mut signals, mut due) = ([libc::SIGINT, libc::SIGTERM].into_iter(), Instant::now());
    while ended.recv_timeout(GLANCE) == Err(RecvTimeoutError::Timeout) {
        if should_stop() && Instant::now() >= due {
            match signals.next() {
                Some(signal) => send(-recorder, signal),
                None => kill_program(recorder),
            }
            due = Instant::now() + GRACE;
        }
    }
    let tails = std::iter::from_fn(|| tails.recv_timeout(LINGER).ok());
    let errors = String::from_iter(tails.filter(|it| it.0 == "stderr").map(|it| it.1));
    let lines = Vec::from_iter(errors.lines());
    Ok(lines[lines.len().saturating_sub(LAST_LINES)..].join("\n"))
}

fn forward(
    mut pipe: impl Read + Send + 'static,
    category: &'static str,
    closed: Sender<(&'static str, String)>,
) {
    const TAIL: usize = 2000;
    thread::spawn(move || {
        let mut decoder = encoding_rs::UTF_8.new_decoder_without_bom_handling();
        let (mut bytes, mut tail) = (vec![0; 1 << 16], String::new());
        loop {
            let count = pipe.read(&mut bytes).unwrap_or(0);
            let mut text =
                String::with_capacity(decoder.max_utf8_buffer_length(count).unwrap_or(0));
            let _ = decoder.decode_to_string(&bytes[..count], &mut text, count == 0);
            if !text.is_empty() {
                output(category, &text);
            }
            tail += &text;
            tail.drain(..tail.floor_char_boundary(tail.len().saturating_sub(TAIL)));
            if count == 0 {
                return closed.send((category, tail));
            }
        }
    });
}

/// Kills the recorder's process group but for the recorder, which has a trace to finish and redact.
fn kill_program(recorder: libc::pid_t) {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    for pid in entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()) {
        // SAFETY: the call takes no pointer.
        if pid != recorder && unsafe { libc::getpgid(pid) } == recorder {
            send(pid, libc::SIGKILL);
        }
    }
}

fn send(pid: libc::pid_t, signal: libc::c_int) {
    // SAFETY: the call takes no pointer.
    unsafe { libc::kill(pid, signal) };
}
