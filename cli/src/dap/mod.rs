//! `ttd dap`: a session behind the Debug Adapter Protocol, on stdin and stdout.
//!
//! The main thread answers requests in order. Another reads them, so that it can interrupt the one
//! that is being answered.

mod adapter;
mod breakpoints;
mod console;
mod debugger;
mod disk;
mod handles;
mod launch;
mod moves;
mod protocol;
mod queue;
mod recording;
mod sources;
mod stacks;
mod transport;
mod variables;

use std::sync::{Arc, mpsc};
use std::{io, thread};

use anyhow::Result;

use adapter::Adapter;
use queue::Queue;

pub fn run() -> Result<()> {
    let (queue, (sender, requests)) = (Arc::new(Queue::default()), mpsc::channel());
    let (reading, reporting) = (Arc::clone(&queue), Arc::clone(&queue));
    thread::Builder::new().spawn(move || {
        let mut input = io::stdin().lock();
        while let Some(message) = transport::receive(&mut input) {
            match message {
                Ok(request) => reading.admit(request, &sender),
                Err(fault) => transport::refuse(fault.seq, &fault.command, &fault.message, false),
            }
        }
        reading.cancel_all();
    })?;
    thread::Builder::new().spawn(move || reporting.report_progress())?;
    let mut adapter = Adapter::new(queue);
    for request in requests {
        if adapter.serve(request).is_break() {
            break;
        }
    }
    Ok(())
}
