//! The functions of `ttd._recorder`.

use pyo3::prelude::*;

#[pymodule(gil_used = true)]
mod _recorder {
    use std::ffi::OsString;
    use std::path::PathBuf;

    use pyo3::exceptions::{PyImportError, PyValueError};
    use pyo3::prelude::*;
    use pyo3::types::{PyBytes, PyString, PyTraceback};
    use ttd_format::Ending;
    use ttd_format::meta::Process;
    use ttd_ring::{Producer, Reporter, Settings};

    use crate::cpython::{self, CodeObj, Obj, known};
    use crate::hooks::{self, code_lifetime, follower, probe, process};
    use crate::instrument::unit::{Unit, recording_number};
    use crate::runtime::{self, Session, Start, if_attached, with_recorder};
    use crate::select::Selection;
    use crate::sys::process::peek_at_input;

    #[pymodule_init]
    fn init(module: &Bound<'_, PyModule>) -> PyResult<()> {
        // A program under `ttd record` loads it a second time if it imports `ttd`.
        if recording_number() > 0 {
            return Ok(());
        }
        cpython::adapt(module.py())
            .and_then(|()| code_lifetime::install())
            .map_err(|error| PyImportError::new_err(error.to_string()))
    }

    fn value_error(error: impl ToString) -> PyErr {
        PyValueError::new_err(error.to_string())
    }

    /// Starts recording this process, unless the session is over.
    #[pyfunction(pass_module)]
    fn start(
        module: &Bound<'_, PyModule>,
        session: PathBuf,
        standard_library: PathBuf,
        executable: OsString,
        argv: Vec<OsString>,
        atexit: &Bound<'_, PyAny>,
        reads_input: bool,
    ) -> PyResult<()> {
        let (Ok(settings), Ok(reporter)) = (Settings::load(&session), Reporter::open(&session))
        else {
            return Ok(());
        };
        if reporter.is_session_open() && !is_recording() {
            let selection = Selection::new(&settings, &standard_library).map_err(value_error)?;
            watch(module, atexit)?;
            let start = Start::AtLaunch(reads_input.then(peek_at_input));
            let process = describe(module, executable, argv);
            let hooks = hooks::install(&start);
            runtime::start(
                Session { path: session, reporter },
                &settings,
                selection,
                process,
                start,
                hooks,
            );
        }
        Ok(())
    }

    /// Starts recording a program that is under way. If `follows`, the selected frames that are
    /// running in this thread are recorded too.
    #[pyfunction(pass_module)]
    fn begin(
        module: &Bound<'_, PyModule>,
        session: PathBuf,
        standard_library: PathBuf,
        executable: OsString,
        argv: Vec<OsString>,
        atexit: &Bound<'_, PyAny>,
        follows: bool,
    ) -> PyResult<()> {
        let (settings, reporter) = (Settings::load(&session)?, Reporter::open(&session)?);
        let selection = Selection::new(&settings, &standard_library).map_err(value_error)?;
        watch(module, atexit)?;
        let start = Start::Midway(Producer::attach(&session).map_err(os_error)?);
        let process = describe(module, executable, argv);
        let hooks = hooks::install(&start);
        runtime::start(
            Session { path: session, reporter },
            &settings,
            selection,
            process,
            start,
            hooks,
        );
        if with_recorder(|recorder| recorder.join_stack(follows)) == Some(true) {
            follower::start();
        }
        Ok(())
    }

    /// Ends what `begin` started. The trace opens where `failure` was raised.
    #[pyfunction]
    fn end(is_wanted: bool, failure: Option<&Bound<'_, PyAny>>) {
        runtime::stop(is_wanted, failure.map(Obj::of));
        follower::stop();
    }

    #[pyfunction]
    fn is_recording() -> bool {
        runtime::session().is_some_and(|session| session.reporter.is_session_open())
    }

    /// Names the latest step.
    #[pyfunction]
    fn mark(name: &Bound<'_, PyString>) {
        let name = name.to_string_lossy();
        if_attached(|recorder| recorder.mark(Some(&name)));
    }

    /// With its `errno`, which pyo3's conversion leaves out.
    fn os_error(error: std::io::Error) -> PyErr {
        match error.raw_os_error() {
            Some(number) => pyo3::exceptions::PyOSError::new_err((number, error.to_string())),
            None => error.into(),
        }
    }

    fn watch(module: &Bound<'_, PyModule>, atexit: &Bound<'_, PyAny>) -> PyResult<()> {
        if recording_number() > 0 {
            return Ok(());
        }
        process::watch(atexit, &module.getattr("finish")?)
    }

    fn describe(
        module: &Bound<'_, PyModule>,
        executable: OsString,
        argv: Vec<OsString>,
    ) -> Process {
        let (version, text) =
            (module.py().version_info(), |text: &OsString| text.to_string_lossy().into_owned());
        Process {
            shared: None,
            pid: std::process::id(),
            parent_pid: std::os::unix::process::parent_id(),
            forked: false,
            python: format!("{}.{}.{}", version.major, version.minor, version.patch),
            executable: text(&executable),
            argv: argv.iter().map(text).collect(),
            directory: text(&std::env::current_dir().unwrap_or_default().into()),
        }
    }

    /// Ends the recording, as the interpreter shuts down.
    #[pyfunction]
    fn finish(python: Python<'_>) {
        if !process::is_exiting_early() {
            let uncaught = uncaught(python);
            with_recorder(|recorder| recorder.finish(Ending::Finished, uncaught));
        }
    }

    /// Test runners and consoles set `sys.last_value` too, but for an exception that they caught
    /// before it reached the outermost frame.
    fn uncaught(python: Python<'_>) -> Option<Obj> {
        let traceback = Obj::from_sys(c"last_traceback").non_null()?.bind(python);
        let frame = traceback.cast::<PyTraceback>().ok()?.getattr("tb_frame").ok()?;
        let code = frame.getattr("f_code").ok()?;
        let is_outermost = frame.getattr("f_back").ok()?.is_none()
            && code_object(&code).ok()?.flags() & CodeObj::RESUMABLE == 0;
        Obj::from_sys(c"last_value")
            .non_null()
            .filter(|&value| is_outermost && value != known().none)
    }

    /// For tests: a fault between a token and its values.
    #[pyfunction]
    fn fail() {
        with_recorder(|recorder| recorder.fail());
    }

    fn code_object(code: &Bound<'_, PyAny>) -> PyResult<CodeObj> {
        Obj::of(code).as_code().ok_or_else(|| value_error("not a code object"))
    }

    /// For tests: the bytecode, line table and exception table after decoding and encoding.
    #[pyfunction]
    fn reencode<'py>(
        code: &Bound<'py, PyAny>,
        bytecode: &[u8],
    ) -> PyResult<[Bound<'py, PyBytes>; 3]> {
        let parts =
            crate::instrument::reencode(code_object(code)?, bytecode).map_err(value_error)?;
        Ok(parts.map(|part| PyBytes::new(code.py(), &part)))
    }

    /// For tests: the instrumented copy of a code object that has none yet.
    #[pyfunction]
    fn instrument<'py>(code: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        let unit = Unit::build(code_object(code)?, probe::new).map_err(value_error)?;
        Ok(unit.copy.object().bind(code.py()))
    }

    /// For tests: the offsets and the instruction set assumed for this interpreter.
    #[pyfunction]
    fn assumptions() -> (Vec<(&'static str, usize)>, &'static str) {
        let layout = cpython::layout::layout();
        (layout.offsets(), layout.opcodes)
    }
}
