//! The life of the process around the interpreter.

/// Has `handler` run in each child that `fork` makes, before the interpreter does anything there.
pub fn after_fork(handler: unsafe extern "C" fn()) {
    // SAFETY: the extension is never unloaded.
    unsafe { libc::pthread_atfork(None, None, Some(handler)) };
}
