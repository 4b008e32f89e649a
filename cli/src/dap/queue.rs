//! The requests that are yet to be answered: their cancellation, and the progress of the first.

use std::collections::VecDeque;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::Sender;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use ttd_replayer::search::Progress;

use super::moves;
use super::protocol::Cancel;
use super::transport::{self, Request};

/// How long a request runs before its progress is shown, and between reports.
const PATIENCE: Duration = Duration::from_millis(400);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Interruption {
    /// End early, with what there is.
    Enough,
    /// The same, and a `pause` follows, which says where the session is.
    Pause,
    /// The answer is not wanted.
    Cancel,
}

struct Pending {
    seq: i64,
    command: String,
    interruption: Option<Interruption>,
    started: Option<Instant>,
    progress_id: Option<String>,
}

#[derive(Default)]
struct QueueState {
    pending: VecDeque<Pending>,
    shows_progress: bool,
    reports: u64,
}

#[derive(Default)]
pub struct Queue {
    state: Mutex<QueueState>,
    pub progress: Progress,
}

impl Queue {
    fn state(&self) -> MutexGuard<'_, QueueState> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Queues a request, once it has had its effect on those before it.
    pub fn admit(&self, request: Request, to: &Sender<Request>) {
        match &*request.command {
            "cancel" => return self.cancel(&request),
            "disconnect" => self.cancel_all(),
            "terminate" => self.interrupt(Interruption::Enough, |_| true),
            "pause" => self.interrupt(Interruption::Pause, |it| {
                moves::motion(&it.command).is_some() || it.started.is_some()
            }),
            _ => {}
        }
        self.state().pending.push_back(Pending {
            seq: request.seq,
            command: request.command.clone(),
            interruption: None,
            started: None,
            progress_id: None,
        });
        let _ = to.send(request);
    }

    fn cancel(&self, request: &Request) {
        match request.parse::<Cancel>() {
            Ok(Cancel { request_id, progress_id }) => {
                self.interrupt(Interruption::Cancel, |it| Some(it.seq) == request_id);
                if progress_id.is_some() {
                    self.interrupt(Interruption::Enough, |it| it.progress_id == progress_id);
                }
                transport::respond(request, Value::Null);
            }
            Err(error) => transport::refuse(request.seq, "cancel", &error.to_string(), false),
        }
    }

    pub fn cancel_all(&self) {
        self.interrupt(Interruption::Cancel, |it| it.command != "disconnect");
    }

    fn interrupt(&self, how: Interruption, which: impl Fn(&Pending) -> bool) {
        for pending in self.state().pending.iter_mut().filter(|it| which(it)) {
            pending.interruption = pending.interruption.max(Some(how));
            self.progress.cancelled.fetch_or(pending.started.is_some(), Relaxed);
        }
    }

    /// Starts on the first request.
    pub fn begin(&self) {
        if let Some(first) = self.state().pending.front_mut() {
            first.started = Some(Instant::now());
            self.progress.cancelled.store(first.interruption.is_some(), Relaxed);
        }
    }

    pub fn interruption(&self) -> Option<Interruption> {
        self.state().pending.front()?.interruption
    }

    pub fn finish(&self) {
        let first = self.state().pending.pop_front();
        if let Some(id) = first.and_then(|first| first.progress_id) {
            transport::event("progressEnd", json!({"progressId": id}));
        }
    }

    pub fn enable_progress(&self) {
        self.state().shows_progress = true;
    }

    pub fn start_progress(&self, title: &str) {
        self.state().start_progress(title);
    }

    /// Reports on any search that is slow, for as long as the adapter runs.
    pub fn report_progress(&self) {
        loop {
            std::thread::sleep(PATIENCE);
            let mut state = self.state();
            let is_slow = |it: &&Pending| it.started.is_some_and(|at| at.elapsed() > PATIENCE);
            match state.pending.front().filter(is_slow) {
                Some(Pending { command, .. }) if command == "launch" => {}
                Some(Pending { progress_id: Some(id), .. }) => {
                    let message = format!("step {}", self.progress.reached.load(Relaxed));
                    transport::event(
                        "progressUpdate",
                        json!({"progressId": id, "message": message}),
                    );
                }
                Some(_) => state.start_progress("Searching the trace"),
                None => {}
            }
        }
    }
}

impl QueueState {
    fn start_progress(&mut self, title: &str) {
        let Some(first) = self.pending.front_mut().filter(|_| self.shows_progress) else { return };
        self.reports += 1;
        let id = first.progress_id.insert(self.reports.to_string());
        transport::event(
            "progressStart",
            json!({"progressId": id, "title": title, "requestId": first.seq, "cancellable": true}),
        );
    }
}
