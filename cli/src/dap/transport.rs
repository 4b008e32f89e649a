//! Messages as bytes: a `Content-Length` header, an empty line, then JSON.

use std::io::{self, BufRead, Read, Write};
use std::sync::{Mutex, PoisonError};

use serde::Serialize;
use serde_json::{Value, json};
use ttd_replayer::text::inert;

const MAX_MESSAGE: u64 = 4 << 20;
/// How much of a header's line is kept.
const MAX_LINE: usize = 4096;

pub struct Request {
    pub seq: i64,
    pub command: String,
    pub arguments: Value,
}

/// A message that is no request. Its `seq` is 0 if it has none that can be read.
#[derive(Default)]
pub struct Fault {
    pub seq: i64,
    pub command: String,
    pub message: String,
}

/// `None` at the end of the input.
pub fn receive(input: &mut impl BufRead) -> Option<Result<Request, Fault>> {
    let fault = |message| Some(Err(Fault { message, ..Fault::default() }));
    let length = match header(input)? {
        Some(length @ ..=MAX_MESSAGE) => length,
        Some(_) => return fault(format!("a message may have at most {} MB", MAX_MESSAGE >> 20)),
        None => return fault("a message needs a Content-Length header with a number".into()),
    };
    let mut body = vec![0; length as usize];
    input.read_exact(&mut body).ok()?;
    let mut message = match serde_json::from_slice::<serde_json::Map<_, _>>(&body) {
        Ok(message) => Value::Object(message),
        Err(error) => return fault(format!("the message is not a JSON object: {error}")),
    };
    let (seq, command) = (message["seq"].as_i64(), message["command"].as_str().map(String::from));
    Some(match (seq, command) {
        (Some(seq), Some(command)) if message["type"] == "request" => {
            Ok(Request { seq, command, arguments: message["arguments"].take() })
        }
        (seq, command) => Err(Fault {
            seq: seq.unwrap_or(0),
            command: command.unwrap_or_default(),
            message: "a request needs a `seq`, a `command` and the `type` \"request\"".into(),
        }),
    })
}

/// The length that a header gives. A body that was refused is never skipped by its length, which
/// may be false, so it comes here as the start of the next header's first line.
fn header(input: &mut impl BufRead) -> Option<Option<u64>> {
    let (mut length, mut has_begun) = (None, false);
    loop {
        let mut line = Vec::new();
        while !line.ends_with(b"\n") {
            line.drain(..line.len().saturating_sub(MAX_LINE));
            let read = input.by_ref().take(MAX_LINE as u64).read_until(b'\n', &mut line);
            read.ok().filter(|&count| count > 0)?;
        }
        let line = String::from_utf8_lossy(&line).trim().to_ascii_lowercase();
        if line.is_empty() && has_begun {
            return Some(length);
        }
        has_begun |= !line.is_empty();
        if let Some((_, number)) = line.rsplit_once("content-length:") {
            length = number.trim().parse().ok();
        }
    }
}

pub fn respond(request: &Request, body: Value) {
    let Request { seq, command, .. } = request;
    send(
        json!({"type": "response", "request_seq": seq, "command": command, "success": true}),
        body,
    );
}

/// `show` asks the editor to put the message in front of the user.
pub fn refuse(seq: i64, command: &str, message: &str, show: bool) {
    let message = printable(message);
    // Braces in a format name its variables, so the text has to be one.
    let error = match message.contains('{') {
        true => {
            json!({"id": 1, "format": "{_text}", "variables": {"_text": message}, "showUser": show})
        }
        false => json!({"id": 1, "format": message, "showUser": show}),
    };
    send(
        json!({"type": "response", "request_seq": seq, "command": command, "success": false, "message": message}),
        json!({"error": error}),
    );
}

pub fn event(name: &str, body: impl Serialize) {
    send(json!({"type": "event", "event": name}), json!(body));
}

pub fn output(category: &str, text: &str) {
    event("output", json!({"category": category, "output": printable(text)}));
}

/// A line of ttd's own in the debug console.
pub fn say(line: &str) {
    output("console", &format!("{line}\n"));
}

/// Debug consoles obey terminal escapes, so only tabs and line ends are left as they are.
pub fn printable(text: &str) -> String {
    let line = |line: &str| Vec::from_iter(line.split('\t').map(inert)).join("\t");
    Vec::from_iter(text.replace("\r\n", "\n").split('\n').map(line)).join("\n")
}

fn send(mut message: Value, body: Value) {
    static SENT: Mutex<u64> = Mutex::new(0);
    let mut sent = SENT.lock().unwrap_or_else(PoisonError::into_inner);
    *sent += 1;
    (message["seq"], message["body"]) = (json!(*sent), body);
    drop_absent(&mut message);
    let text = message.to_string();
    let framed = format!("Content-Length: {}\r\n\r\n{text}", text.len());
    // An editor that has gone has also closed the input, which ends the session.
    let mut out = io::stdout().lock();
    let _ = out.write_all(framed.as_bytes()).and_then(|()| out.flush());
}

/// The protocol leaves out what is absent. Only a `dataId` may be null.
fn drop_absent(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|name, field| !field.is_null() || name == "dataId");
            fields.values_mut().for_each(drop_absent);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_absent),
        _ => {}
    }
}
