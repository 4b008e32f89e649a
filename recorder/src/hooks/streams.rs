//! Notices writes to stdout and stderr, in the outermost of `io`'s layers that they pass through.

use std::cell::Cell;

use pyo3::ffi;
use pyo3::prelude::*;
use ttd_format::Stream;

use super::replace::builtin::{DivertedCall, divert};
use crate::cpython::global::GilCell;
use crate::cpython::{Chars, Class, Frame, Obj, Thread, known, quietly};
use crate::runtime::if_attached;
use crate::sys::memory::slice;
use crate::sys::process::file_identity;

/// `fd` in a `FileIO`.
const DESCRIPTOR: usize = 16;

#[derive(Clone, Copy)]
struct Layers {
    text: Class,
    buffered: Class,
    raw: Class,
}

static LAYERS: GilCell<Option<Layers>> = GilCell::new(None);

thread_local! {
    /// The frame for which an outer layer is at work. A signal handler would have another.
    static SERVED: Cell<Option<Frame>> = const { Cell::new(None) };
}

pub fn watch(python: Python<'_>) -> PyResult<()> {
    let io = python.import("_io")?;
    let (text, buffered, raw) =
        (io.getattr("TextIOWrapper")?, io.getattr("BufferedWriter")?, io.getattr("FileIO")?);
    let [text_class, buffered_class, raw_class] =
        [&text, &buffered, &raw].map(|class| Obj::of(class).retain().leak().as_class());
    let layers = || Some(Layers { text: text_class?, buffered: buffered_class?, raw: raw_class? });
    LAYERS.set(layers());
    divert!(text, "write", write);
    divert!(text, "flush", pass_down);
    divert!(text, "tell", pass_down);
    divert!(buffered, "write", write);
    divert!(buffered, "flush", pass_down);
    divert!(buffered, "seek", pass_down);
    divert!(buffered, "truncate", pass_down);
    divert!(raw, "write", write);
    divert!(python.import("posix")?, "write", write_to_descriptor);
    Ok(())
}

/// What the layers beneath write meanwhile has been logged already.
fn pass_down(call: &DivertedCall) -> Obj {
    let outer = SERVED.replace(Some(Thread::current().frame()));
    let result = call.proceed();
    SERVED.set(outer);
    result
}

fn write(call: &DivertedCall) -> Obj {
    let is_outermost = SERVED.get() != Some(Thread::current().frame());
    let stream = is_outermost.then(|| stream_of(call.receiver)).flatten();
    logging(stream, call.arguments().first(), || pass_down(call))
}

fn write_to_descriptor(call: &DivertedCall) -> Obj {
    let descriptor = call.arguments().first().filter(|number| number.class().inherits(known().int));
    let stream = descriptor.and_then(|number| standard(number.int()?));
    logging(stream, call.arguments().get(1), || call.proceed())
}

fn standard(descriptor: i64) -> Option<Stream> {
    match descriptor {
        1 => Some(Stream::Stdout),
        2 => Some(Stream::Stderr),
        _ => None,
    }
}

fn stream_of(file: Obj) -> Option<Stream> {
    let (layers, mut inner) = (LAYERS.get()?, file);
    for (class, attribute) in [(layers.text, c"buffer"), (layers.buffered, c"raw")] {
        if inner.class().inherits(class) {
            // The outer layer keeps it alive.
            inner = *inner.c_attribute(class, attribute)?;
        }
    }
    // SAFETY: it is a `FileIO`.
    let descriptor: i32 =
        inner.class().inherits(layers.raw).then(|| unsafe { inner.field(DESCRIPTOR) })?;
    // `sys.stdout` may reach the same file through another descriptor, as under pytest.
    let is_alias = |&(name, number): &(_, i32)| {
        Obj::from_sys(name) == file
            && file_identity(descriptor).is_some_and(|own| file_identity(number) == Some(own))
    };
    standard(descriptor.into())
        .or_else(|| standard([(c"stdout", 1), (c"stderr", 2)].into_iter().find(is_alias)?.1.into()))
}

/// Logs as much of `data` as `write` says that it took.
fn logging(stream: Option<Stream>, data: Option<&Obj>, write: impl FnOnce() -> Obj) -> Obj {
    let Some((stream, &data)) = stream.zip(data) else { return write() };
    let step =
        if_attached(|recorder| recorder.latest_step_of(Thread::current().number())).flatten();
    let result = write();
    let count = result.non_null().filter(|count| count.is(known().int)).and_then(Obj::int);
    let Some((step, count)) = step.zip(count) else { return result };
    if data.class().inherits(known().str) {
        if_attached(|recorder| recorder.output(step, stream, data.chars(), true));
    } else {
        with_bytes(data, |bytes| {
            let taken = Chars::verbatim(&bytes[..bytes.len().min(count as usize)]);
            if_attached(|recorder| recorder.output(step, stream, taken, false));
        });
    }
    result
}

/// Does nothing for an object whose buffer comes from Python code.
fn with_bytes(object: Obj, work: impl FnOnce(&[u8])) {
    let is_scripted = |class: Class| {
        class.is_python_class()
            && class.dict().is_some_and(|dict| !dict.named("__buffer__").is_null())
    };
    if object.is(known().bytes) {
        work(object.bytes());
    } else if !object.class().bases().any(is_scripted) {
        let mut view = ffi::Py_buffer::new();
        // SAFETY: the rule; the view is used only while it is held.
        quietly(|| unsafe {
            if ffi::PyObject_GetBuffer(object.as_ptr(), &mut view, ffi::PyBUF_SIMPLE) == 0 {
                work(slice(view.buf as usize, view.len as usize));
                ffi::PyBuffer_Release(&mut view);
            }
        });
    }
}
