//! The full-screen debugger. This thread reads keys and draws; a [`worker`] owns the session.

mod app;
mod draw;
mod input;
mod keys;
mod lists;
mod source;
mod terminal;
#[cfg(test)]
mod tests;
mod theme;
mod worker;

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use ratatui::crossterm::event::{self, Event};
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};
use ttd_format::Step;
use ttd_replayer::Session;

use app::{App, Notice};
use terminal::Screen;
use worker::{Update, Worker};

/// How often signals and progress are looked at, and how long work takes before progress shows.
const TICK: Duration = Duration::from_millis(100);
/// Parsing a source file recurses as deep as its expressions go.
const WORKER_STACK: usize = 256 << 20;

enum Incoming {
    Terminal(std::io::Result<Event>),
    Worker(Update),
}

pub fn run(session: Session) -> Result<()> {
    let signal = Arc::new(AtomicUsize::new(0));
    for number in [SIGHUP, SIGINT, SIGQUIT, SIGTERM] {
        signal_hook::flag::register_usize(number, Arc::clone(&signal), number as usize)?;
    }
    let outcome = interact(session, &signal);
    if let number @ 1.. = signal.load(Relaxed) {
        signal_hook::low_level::emulate_default_handler(number as i32)?;
    }
    outcome
}

fn interact(session: Session, signal: &AtomicUsize) -> Result<()> {
    let dropped = crate::present::missing_steps(session.state().timeline());
    let mut worker = Worker::new(session);
    let (progress, side_progress) = worker.progress();
    let ((updates, messages), (batches, inbox)) = (mpsc::channel(), mpsc::channel());
    let (events, (opened, opening)) = (updates.clone(), mpsc::channel());
    let worker = thread::Builder::new().stack_size(WORKER_STACK).spawn(move || {
        let _ = opened.send(worker.view());
        for batch in inbox {
            worker.serve(batch, |update| drop(updates.send(Incoming::Worker(update))));
        }
    })?;
    let (view, failure) = opening.recv()??;
    let mut app = App::new(view, std::env::var_os("NO_COLOR").is_none_or(|it| it.is_empty()));
    app.notice =
        failure.map(|error| Notice::Error(error.to_string())).or(dropped.map(Notice::Plain));
    let mut screen = Screen::enter()?;
    thread::spawn(move || while events.send(Incoming::Terminal(event::read())).is_ok() {});

    let (mut started, mut is_stale) = (Instant::now(), true);
    while !app.quit && signal.load(Relaxed) == 0 {
        if let Some(batch) = app.next_batch() {
            side_progress.cancelled.store(true, Relaxed);
            progress.reached.store(app.view.scene.stop.step.0, Relaxed);
            batches.send(batch)?;
            started = Instant::now();
        }
        if app.cancelling {
            progress.cancelled.store(true, Relaxed);
        }
        let is_slow = app.busy && started.elapsed() >= TICK;
        app.search = is_slow.then(|| (Step(progress.reached.load(Relaxed)), started.elapsed()));
        if is_stale || is_slow {
            screen.terminal.draw(|frame| draw::draw(&mut app, frame))?;
        }
        if worker.is_finished() {
            bail!("the debugger failed; `ttd replay --plain` may still work");
        }
        let first = messages.recv_timeout(TICK).ok();
        is_stale = first.is_some();
        for message in first.into_iter().chain(messages.try_iter()) {
            match message {
                Incoming::Terminal(event) => app.handle(&event?),
                Incoming::Worker(update) => app.apply(update),
            }
        }
        if std::mem::take(&mut app.suspend) {
            screen.suspend()?;
        }
    }
    Ok(())
}
