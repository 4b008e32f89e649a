//! `ttd collect`: collects, one after another, the recordings that a program makes of itself.
//!
//! It prints the path of a socket and leaves the program's family. The program connects once to
//! start a recording and once to end it, so that it holds no descriptor in between. Requests and
//! answers are fields that end with a zero byte:
//!
//! | Request | Answer |
//! | --- | --- |
//! | `always` or `if-kept`, the directory, options of `ttd record`, an empty field, the environment | `started` and the session |
//! | `keep` or `discard` | `saved` or `unsaved`, and the messages for the user |
//!
//! Either may be answered with `failed` and the reason, or with `full` if that is a lack of room.
//! If there is none for the socket either, it prints a zero byte and the reason.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::process::ExitStatus;
use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};
use std::{env, thread};

use anyhow::{Context, Result, anyhow, bail};
use clap::{Args, FromArgMatches};
use ttd_ring::Hub;

use super::collector::Collector;
use super::os::{self, daemon};
use super::output::{Keep, Output, lacks_room};
use super::project::Project;
use super::session::Session;

/// How often it checks that the program lives.
const TICK: Duration = Duration::from_millis(50);
/// After this long with nothing to record it ends, and the program starts another when needed.
const IDLE_LIMIT: Duration = Duration::from_secs(10);

#[derive(clap::Args)]
pub struct Options {
    /// The program's process
    pid: u32,
}

struct Request {
    stream: UnixStream,
    fields: Vec<OsString>,
}

impl Request {
    /// A program that has stopped listening needs no answer.
    fn answer(mut self, word: &str, detail: &[u8]) {
        let _ = self.stream.write_all(&[word.as_bytes(), b"\0", detail].concat());
    }

    fn is(&self, word: &str) -> bool {
        self.fields.first().is_some_and(|first| first == word)
    }
}

struct Server {
    pid: u32,
    directory: PathBuf,
    listener: UnixListener,
    /// This process's stderr.
    messages: File,
}

pub fn run(options: &Options) -> Result<()> {
    serve(options).or_else(|error| match lacks_room(&error) {
        true => Ok(write!(io::stdout(), "\0{error:#}")?),
        false => Err(error),
    })
}

fn serve(options: &Options) -> Result<()> {
    let directory = os::PrivateDirectory::create().context("cannot make a working directory")?;
    let socket = directory.path().join("socket");
    let listener = UnixListener::bind(&socket).context("cannot make a socket; shorten TMPDIR")?;
    let messages = tempfile::tempfile_in(directory.path())?;
    io::stdout().write_all(socket.as_os_str().as_bytes())?;
    io::stdout().flush()?;
    daemon::detach(&messages)?;
    let server =
        Server { pid: options.pid, directory: directory.path().into(), listener, messages };
    while let Some(request) = server.next(Some(Instant::now() + IDLE_LIMIT)) {
        let mut waiting = Some(request);
        if let (Err(error), Some(request)) = (server.record(&mut waiting), waiting) {
            let word = if lacks_room(&error) { "full" } else { "failed" };
            request.answer(word, format!("{error:#}").as_bytes());
        }
    }
    Ok(())
}

impl Server {
    /// `None` once the program has ended or the deadline has passed.
    fn next(&self, deadline: Option<Instant>) -> Option<Request> {
        while !daemon::is_ready(&self.listener, TICK) {
            let is_late = deadline.is_some_and(|deadline| Instant::now() > deadline);
            if is_late || ttd_ring::has_ended(self.pid) {
                return None;
            }
        }
        let (mut stream, mut bytes) = (self.listener.accept().ok()?.0, Vec::new());
        stream.read_to_end(&mut bytes).ok()?;
        let fields = bytes.split(|&byte| byte == 0).map(|field| OsStr::from_bytes(field).into());
        Some(Request { stream, fields: fields.collect() })
    }

    /// Makes one recording. `waiting` holds the request that is yet to be answered.
    fn record(&self, waiting: &mut Option<Request>) -> Result<()> {
        let start = waiting.as_ref().context("nothing was asked")?;
        let options = take_on(&start.fields)?;
        let keep = if start.is("if-kept") { Keep::IfAsked } else { Keep::Always };
        let output = Output::prepare(&options, keep)?;
        let project = Project::find()?;
        let session = Session::create(&options.settings(&project)?)?;
        ttd_ring::move_spare(&self.directory, session.path());
        let hub = Hub::create(session.path()).context("cannot make the shared buffer")?;
        let _presence = hub.attend().context("cannot open the shared buffer")?;
        let collector =
            Collector::new(&hub, options.secret_names(&project), output, options.max_size)?;
        let (never_ends, is_unwanted) = (OnceLock::new(), AtomicBool::new(false));
        let outcome = thread::scope(|scope| {
            let collecting = thread::Builder::new()
                .spawn_scoped(scope, || collector.run(&never_ends, &is_unwanted))?;
            if let Some(start) = waiting.take() {
                start.answer("started", session.path().as_os_str().as_bytes());
            }
            ttd_ring::make_spare(&self.directory);
            *waiting = self.next(None);
            // A program that died has not said, and its trace is wanted most of all.
            is_unwanted.store(waiting.as_ref().is_some_and(|end| !end.is("keep")), SeqCst);
            hub.close();
            collecting.join().map_err(|_| anyhow!("the collector failed"))
        })?;
        let is_kept = !is_unwanted.into_inner();
        if is_kept {
            super::report(&outcome, ExitStatus::default(), &options);
        }
        let messages = self.take_messages()?;
        if let Some(end) = waiting.take() {
            end.answer(
                if is_kept && outcome.saved.is_some() { "saved" } else { "unsaved" },
                &messages,
            );
        }
        Ok(())
    }

    fn take_messages(&self) -> io::Result<Vec<u8>> {
        let (mut file, mut messages) = (&self.messages, Vec::new());
        file.rewind()?;
        file.read_to_end(&mut messages)?;
        file.set_len(0)?;
        file.rewind()?;
        Ok(messages)
    }
}

/// Takes on the program's directory and environment, as `ttd record` would have had them.
fn take_on(fields: &[OsString]) -> Result<super::Options> {
    let [_, directory, rest @ ..] = fields else { bail!("no recording is under way") };
    env::set_current_dir(Path::new(directory)).context("cannot enter the current directory")?;
    let (arguments, variables) = rest.split_at(rest.iter().take_while(|f| !f.is_empty()).count());
    daemon::clear_environment();
    for variable in variables.iter().map(|variable| variable.as_bytes()) {
        if let Some(at) = variable.iter().position(|&byte| byte == b'=').filter(|&at| at > 0) {
            let name = String::from_utf8_lossy(&variable[..at]);
            os::set_variable(&name, OsStr::from_bytes(&variable[at + 1..]));
        }
    }
    let command = super::Options::augment_args(clap::Command::new("ttd").no_binary_name(true));
    // The options are not complete without a program.
    let arguments = arguments.iter().map(OsString::as_os_str).chain([OsStr::new("-")]);
    let matches = command.try_get_matches_from(arguments).map_err(|error| {
        let error = error.to_string();
        anyhow!("{}", error.lines().next().unwrap_or_default().trim_start_matches("error: "))
    })?;
    Ok(super::Options::from_arg_matches(&matches)?)
}
