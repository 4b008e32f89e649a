"""However a run ends, its trace opens and reaches the line that was running."""

import resource
import signal
import subprocess
import time

import pytest

from harness import driver, library
from harness.compare import record_unchanged
from harness.driver import Recording

# Large enough that only a last comparison of everything makes it certain again.
SETUP = """\
import ctypes, faulthandler, os, resource, signal
resource.setrlimit(resource.RLIMIT_CORE, (0, 0)); print(signal.getsignal(signal.SIGSEGV))
ballast = [[0] * 50_000 for _ in range(10)]; small = [1]
for _ in range(300): os.path.basename("x")
def end():
    """


def last_values(recording):
    return recording.values_at(recording.info()["steps"] - 1)


@pytest.mark.parametrize(
    ("ending", "status"),
    [
        ("os._exit(3)", 3),
        ("os.execlp('true', 'true')", 0),
        ("os.kill(os.getpid(), 9)", -signal.SIGKILL),
        ("os.abort()", -signal.SIGABRT),
        ("ctypes.string_at(1)", -signal.SIGSEGV),
        ("ctypes.CDLL(None).strlen(1)", -signal.SIGSEGV),
    ],
)
def test_sudden_end_is_exact_unless_killed(ttd, python, ending, status):
    program = f"{SETUP}{ending}\nend()"
    recording = record_unchanged(ttd, python, "-c", program, status=status)
    fatal = -status if status < 0 else None
    (process,) = recording.info()["processes"]
    last, small = recording.replay("goto end", "p small")
    assert (last["function"], last["line"]) == ("end", 6)
    assert ("uncertain" in small["text"]) == (fatal == signal.SIGKILL)
    assert process["signal"] == fatal
    assert (process["crash"] is None) == (fatal is None)
    kinds = {3: "exited", 0: "replaced", -signal.SIGKILL: "killed"}
    assert process["ending"]["kind"] == kinds.get(status, "crashed")


def test_fatal_signal_is_shown_with_its_stacks(ttd, python):
    program = """\
import ctypes, faulthandler, resource, threading, time
resource.setrlimit(resource.RLIMIT_CORE, (0, 0)); faulthandler.enable()
def crash():
    ctypes.string_at(1)
threading.Thread(target=crash).start()
time.sleep(300)
"""
    recording = ttd.record(python, "-c", program)
    assert recording.done.returncode == -signal.SIGSEGV
    assert "line 4 in crash" in recording.done.stderr
    for shown in [recording.transcript("where"), ttd.run("info", recording.path).stdout]:
        for part in ["SIGSEGV", ":4 in crash", "in string_at (not recorded)", "_ctypes"]:
            assert part in shown


def test_failed_exec_records_on(ttd, python):
    program = "import os\ntry: os.execv('absent', ['x'])\nexcept OSError: pass\nprint('on')"
    recording = record_unchanged(ttd, python, "-c", program)
    (process,) = recording.info()["processes"]
    assert (process["complete"], process["replaced"], last_values(recording)["line"]) == (1, 0, 4)


def test_exit_functions_are_the_programs_own(ttd, python):
    program = """\
import atexit, threading
def bye(word):
    print(word, atexit._ncallbacks())
def spin():
    while True: threading.Event().wait(0.001)
threading.Thread(target=spin, daemon=True).start()
bye("start")
atexit.register(bye, "cleared"); atexit._clear()
atexit.register(bye, "early"); atexit._run_exitfuncs()
atexit.register(bye, "last")
"""
    recording = record_unchanged(ttd, python, "-c", program)
    assert recording.info()["complete"]
    words = [row["output"][0]["text"].split()[0] for row in recording.dump() if "output" in row]
    assert words == ["start", "early", "last"]


def test_only_the_exception_that_ended_the_program_is_uncaught(ttd, python):
    caught = "import code; code.InteractiveInterpreter().runsource('1 / 0'); raise SystemExit(1)"
    assert ttd.record(python, "-c", caught).info()["processes"][0]["crash"] is None
    ttd.write("app.py", "1 / 0")
    crash = ttd.record(python, "-m", "app").info()["processes"][0]["crash"]
    assert "ZeroDivisionError" in crash["exception"]["text"]


def assert_stopped_with_one_warning(recording, cause):
    assert (recording.done.returncode, recording.done.stdout) == (0, "ran on\n")
    (warning,) = recording.done.stderr.splitlines()
    assert cause in warning
    assert not recording.info()["complete"]


def test_fault_in_the_recorder_keeps_the_earlier_steps(ttd, python):
    program = """\
import gc
(fail,) = [o for o in gc.get_objects() if type(o) is type(len) and o.__name__ == "fail"]
fail()
print("ran on")
"""
    recording = ttd.record(python, "--exclude", "__main__:<listcomp>", "-c", program)
    assert_stopped_with_one_warning(recording, "asked to fail")
    assert last_values(recording)["line"] == 3
    assert recording.info()["processes"][0]["crash"] is None


def test_code_that_cannot_be_instrumented_is_reported(ttd, python):
    program = """\
def odd(): return "ran on"
odd.__code__ = odd.__code__.replace(co_exceptiontable=bytes([0x80, 1, 1]))
print(odd())
"""
    assert_stopped_with_one_warning(ttd.record(python, ttd.write("app.py", program)), "odd in")


def test_children_with_no_room_for_a_buffer(ttd, one_python):
    program = """\
import os, resource
resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
for _ in range(3):
    if not os.fork():
        os._exit(0)
    assert os.wait()[1] == 0
print("ran on")
"""
    assert_stopped_with_one_warning(ttd.record(one_python, "-c", program), "File too large")


def run_limited(ttd, limit, *command, env=None):
    """With no file larger than `limit`."""
    return subprocess.run(
        command,
        cwd=ttd.folder,
        env=driver.ENVIRONMENT | (env or {}),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)),
        capture_output=True,
        text=True,
        check=False,
    )


def assert_no_crash(ttd, python, recording, ending, words):
    """Every front end gives this ending, and so does a shared copy."""
    assert ttd.run("share", recording.path, "-o", "copy.ttd").returncode == 0
    for trace in [recording, Recording(ttd.binary, ttd.folder / "copy.ttd", None)]:
        (process,) = trace.info()["processes"]
        assert (process["ending"], process["crash"]) == (ending, None)
        assert trace.replay("continue")[0]["ending"] == ending
        assert words in trace.transcript("continue")
        for command in ["info", "report"]:
            assert words in ttd.run(command, trace.path).stdout
    ask = "import sys, ttd; it = ttd.open(sys.argv[1]); print(it.ending.kind, it.crash)"
    env = library.lay_out(ttd.folder / "reader")
    said = driver.output_of(python, "-c", ask, recording.path, env=env)
    assert said == f"{ending['kind']} None\n"


NOISE = "for _ in range(60_000): noise = os.urandom(200)"
FULL = {"kind": "unrecorded", "cause": "file_limit", "status": None, "signal": None}


def test_no_room_for_the_trace(ttd, one_python):
    program, trace = f"import os\n{NOISE}\nprint('ran on')", ttd.folder / "full.ttd"
    command = [ttd.binary, "record", "-q", "--python", one_python, "-o", trace, "-c", program]
    recording = Recording(ttd.binary, trace, run_limited(ttd, 3 << 20, *command))
    assert_stopped_with_one_warning(recording, "File too large")
    assert last_values(recording)["line"] == 2
    assert_no_crash(ttd, one_python, recording, FULL, "limit on a file's size")


@pytest.mark.parametrize("limit", [0, 100, 6000, 1 << 20, 3 << 20])
@pytest.mark.parametrize("records_itself", [False, True])
def test_no_room_never_changes_the_exit_status(ttd, one_python, limit, records_itself):
    env = library.lay_out(ttd.folder / "library")
    program = f"""\
import contextlib, os, signal, ttd
signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
with ttd.record("x.ttd") if {records_itself} else contextlib.nullcontext():
    {NOISE}
print(os.environ["PYTHONPATH"])
raise SystemExit(7)
"""
    launcher = [] if records_itself else [ttd.binary, "record", "--python"]
    done = run_limited(ttd, limit, *launcher, one_python, "-c", program, env=env)
    assert (done.returncode, done.stdout) == (7, env["PYTHONPATH"] + "\n"), done.stderr
    assert "File too large" in done.stderr


def test_a_program_that_still_runs_has_not_crashed(ttd, one_python):
    trace = ttd.folder / "running.ttd"
    command = [ttd.binary, "record", "-q", "--python", one_python, "-o", trace, "-c", "input()"]
    with subprocess.Popen(command, stdin=subprocess.PIPE) as process:
        while not trace.with_suffix(".ttd.unredacted").exists():
            assert process.poll() is None
            time.sleep(0.01)
        recording = Recording(ttd.binary, trace, None)
        assert_no_crash(ttd, one_python, recording, {"kind": "running"}, "still running")
        process.communicate(b"\n")
    assert recording.info()["processes"][0]["ending"] == {"kind": "exited", "status": 0}


@pytest.mark.parametrize("also", ["", "faulthandler.enable()"])
def test_a_signal_that_is_handled_is_no_crash(ttd, one_python, also):
    program = f"""\
import faulthandler, os, signal, ttd
signal.signal(signal.SIGABRT, lambda *_: print("handled")); {also}
with ttd.record("x.ttd"):
    os.kill(os.getpid(), signal.SIGABRT)
    alive = [True]
"""
    env = library.lay_out(ttd.folder / "library")
    done = driver.run(one_python, "-c", program, cwd=ttd.folder, env=env)
    assert (done.returncode, done.stdout) == (0, "handled\n")
    recording = Recording(ttd.binary, ttd.folder / "x.ttd", done)
    (process,) = recording.info()["processes"]
    assert (process["ending"], process["crash"]) == ({"kind": "finished"}, None)
    assert recording.replay("goto end", "p alive")[1]["text"] == "[True]"


def test_a_crash_under_an_earlier_faulthandler_is_described(ttd, one_python):
    program = """\
import faulthandler, os, resource, ttd
resource.setrlimit(resource.RLIMIT_CORE, (0, 0)); faulthandler.enable()
with ttd.record("x.ttd"):
    os.abort()
"""
    env = library.lay_out(ttd.folder / "library")
    recording = Recording(ttd.binary, ttd.folder / "x.ttd", None)
    driver.run(one_python, "-c", program, cwd=ttd.folder, env=env)
    # The collector outlives the program.
    deadline = time.monotonic() + driver.TIMEOUT_SECONDS
    while not recording.path.exists() or recording.info()["truncated"]:
        assert time.monotonic() < deadline
        time.sleep(0.05)
    ending = recording.info()["processes"][0]["ending"]
    assert ending == {"kind": "crashed", "signal": signal.SIGABRT}


def test_a_kill_is_not_pinned_to_a_line(ttd, one_python):
    recording = ttd.record(one_python, "-c", "import os\nos.kill(os.getpid(), 9)")
    assert recording.replay("where")[0]["frames"][-1]["maybe_later"]
    assert "a few lines later" in recording.transcript("goto crash")
    for command in ["info", "report"]:
        assert ", or a little later" in ttd.run(command, recording.path).stdout
