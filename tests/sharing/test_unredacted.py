"""No file with a trace's name holds a secret, during a run or after any death."""

import contextlib
import os
import resource
import signal
import subprocess
import time
from pathlib import Path

import pytest

from harness import driver, library
from harness.driver import ENVIRONMENT, TIMEOUT_SECONDS, Recording
from harness.records import decompressed

SECRET = b"Zq7v48151623"
WORK = """\
import os, sys
def work():
    password = f"Zq7v{48151623}"
    print("ready", flush=True)
    sys.stdin.readline()
"""


def wait_until(condition):
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@contextlib.contextmanager
def running(ttd, *command, env=None):
    """Gives the process once `work` has begun, and ends all of its group."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "start_new_session": True}
    with subprocess.Popen(command, cwd=ttd.folder, env=ENVIRONMENT | (env or {}), **pipes) as it:
        try:
            next(line for line in it.stdout if b"ready" in line)
            yield it
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(it.pid, signal.SIGKILL)


def wait_for_steps(ttd, name):
    wait_until(lambda: "ready" in ttd.run("dump", name).stdout)


def kill_recording(ttd, python, *options, name="trace.ttd"):
    script = ttd.write("app.py", WORK + "work()")
    with running(ttd, ttd.binary, "record", "--python", python, *options, script):
        wait_for_steps(ttd, name)
    wait_until(lambda: "still being" not in ttd.run("info", name).stdout)


def kill_collector(program):
    """Kills the one `ttd collect` that serves this process."""
    for entry in Path("/proc").glob("[0-9]*/cmdline"):
        with contextlib.suppress(OSError):
            if entry.read_bytes().endswith(b"\0collect\0%d\0" % program.pid):
                return os.kill(int(entry.parent.name), signal.SIGKILL)
    raise AssertionError("no collector")


def names(folder):
    return sorted(file.name for file in folder.iterdir() if ".ttd" in file.name)


def assert_read_without_secret(ttd, name):
    recording = Recording(ttd.binary, ttd.folder / name, None)
    assert "<redacted:" in recording.transcript("goto end", "p password")
    assert SECRET.decode() not in str(recording.dump("--values"))


def test_every_command_finds_a_killed_recording_and_redacts_it(ttd, one_python):
    ttd.run("record", "--python", one_python, "-o", "t.ttd", "-c", "earlier = 1")
    kill_recording(ttd, one_python, "-o", "t.ttd", name="t.ttd")
    assert names(ttd.folder) == ["t.ttd.unredacted"]
    file = ttd.folder / "t.ttd.unredacted"
    before = file.read_bytes()
    assert SECRET in decompressed(before) and file.stat().st_mode & 0o077 == 0

    for name in ["t.ttd", file.name]:
        assert_read_without_secret(ttd, name)
    info = Recording(ttd.binary, ttd.folder / "t.ttd", None).info()
    assert (info["redaction"], info["unredacted_file"]) == ("unfinished", str(file))
    assert (info["bytes"], info["truncated"]) == (len(before), True)
    assert info["processes"][0]["ending"]["cause"] == "cut"
    assert file.name in ttd.run("replay", "t.ttd", "-c", "where").stderr
    assert "password = '<redacted:" in ttd.run("report", "t.ttd").stdout
    assert ttd.run("diff", "t.ttd", "t.ttd").returncode == 0
    assert ttd.run("share", "t.ttd", "-o", file.name).returncode == 1
    assert ttd.run("share", "t.ttd", "-o", "copy.ttd").returncode == 0
    assert SECRET not in decompressed((ttd.folder / "copy.ttd").read_bytes())
    # A fork has to start a replayer of its own.
    ask = """\
import os, ttd
trace = ttd.open("t.ttd")
os.wait() if os.fork() else print(trace[-1].eval("password").redacted, flush=True)
"""
    env = library.lay_out(ttd.folder / "library")
    assert driver.output_of(one_python, "-c", ask, cwd=ttd.folder, env=env) == "True\n"
    assert file.read_bytes() == before


def test_a_running_recording_takes_its_name_as_it_ends(ttd, one_python):
    (ttd.folder / "link.ttd").symlink_to("t.ttd")
    script = ttd.write("app.py", WORK + "work()")
    command = [ttd.binary, "record", "--python", one_python, "-o", "link.ttd", script]
    with running(ttd, *command) as process:
        wait_for_steps(ttd, "link.ttd")
        assert names(ttd.folder) == ["link.ttd", "t.ttd.unredacted"]
        assert_read_without_secret(ttd, "link.ttd")
        process.communicate(b"\n")
    assert names(ttd.folder) == ["link.ttd", "t.ttd"]
    assert SECRET not in decompressed((ttd.folder / "link.ttd").read_bytes())


def test_a_killed_recording_counts_as_an_earlier_trace(ttd, one_python):
    again = ["record", "--python", one_python, "-c", "later = 1"]
    ttd.run(*again)
    kill_recording(ttd, one_python)
    ttd.run(*again)
    assert names(ttd.folder) == ["trace.1.ttd", "trace.2.ttd.unredacted", "trace.ttd"]
    assert_read_without_secret(ttd, "trace.2.ttd")
    ttd.run("record", "-o", "trace.2.ttd", *again[1:])
    assert names(ttd.folder) == ["trace.1.ttd", "trace.2.ttd", "trace.ttd"]


def test_a_killed_recording_knows_a_secret_whose_name_was_dropped(ttd, one_python):
    source = """\
import os, sys
def load():
    password = f"Zq7v{48151623}"
    return "at " + password
kept = load()
for _ in range(5000):
    noise = os.urandom(100)
print("ready", flush=True)
sys.stdin.readline()
"""
    command = ["record", "--python", one_python, "--max-size", "100K", ttd.write("app.py", source)]
    with running(ttd, ttd.binary, *command):
        wait_for_steps(ttd, "trace.ttd")
    recording = Recording(ttd.binary, ttd.folder / "trace.ttd", None)
    assert recording.info()["first_step"] > 0 and recording.info()["redacted"] == {"named": 1}
    assert "'at <redacted:" in recording.transcript("goto end", "p kept")


def test_no_redact_writes_under_the_traces_name(ttd, one_python):
    kill_recording(ttd, one_python, "--no-redact")
    assert names(ttd.folder) == ["trace.ttd"]
    assert SECRET.decode() in ttd.run("dump", "--values").stdout


def test_a_block_whose_collector_dies_outlasts_blocks_that_pass(ttd, one_python):
    env = library.lay_out(ttd.folder / "library")
    block = "import ttd\nwith ttd.record('x.ttd', only_on_error=True):\n    "
    driver.run(one_python, "-c", block + "earlier = 1 / 0", cwd=ttd.folder, env=env)
    recording = ttd.folder / "x.ttd.unredacted"
    with running(ttd, one_python, ttd.write("app.py", WORK + block + "work()"), env=env) as program:
        wait_for_steps(ttd, recording)
        assert "ZeroDivisionError" in ttd.run("info", "x.ttd").stdout
        kill_collector(program)
    wait_for_steps(ttd, "x.ttd")
    passing = block + "import time; time.sleep(0.2)"
    driver.output_of(one_python, "-c", passing, cwd=ttd.folder, env=env)
    assert names(ttd.folder) == ["x.ttd", recording.name]
    assert_read_without_secret(ttd, "x.ttd")
    driver.run(one_python, "-c", block + "later = 1 / 0", cwd=ttd.folder, env=env)
    assert names(ttd.folder) == ["x.ttd"]


def test_a_test_whose_collector_dies(ttd, one_python):
    env = library.with_pytest(library.lay_out(ttd.folder / "library"))
    ttd.write("test_app.py", WORK + "def test_it():\n    work()")
    command, folder = [one_python, "-m", "pytest", "-s", "--ttd"], ttd.folder / "ttd-traces"
    with running(ttd, *command, env=env) as program:
        wait_until(lambda: list(folder.glob("*.unredacted")))
        (name,) = names(folder)
        wait_for_steps(ttd, folder / name)
        kill_collector(program)
    assert_read_without_secret(ttd, folder / name.removesuffix(".unredacted"))
    driver.output_of(*command, cwd=ttd.folder, env=env)
    assert names(folder) == []


@pytest.mark.parametrize("change", ["shutil.rmtree('out')", "os.rename('out', 'old')"])
def test_a_program_that_takes_the_recording_away(ttd, one_python, change):
    source = f"""\
import glob, os, shutil, time
password = f"Zq7v{{48151623}}"
while not glob.glob("out/*.unredacted"):
    time.sleep(0.01)
{change}
"""
    (ttd.folder / "out").mkdir()
    ttd.run("record", "--python", one_python, "-o", "out/t.ttd", ttd.write("app.py", source))
    assert list(ttd.folder.rglob("*.ttd*")) == [ttd.folder / "out/t.ttd"]
    assert_read_without_secret(ttd, "out/t.ttd")


def test_a_recording_that_cannot_take_its_name_stays_as_it_is(ttd, one_python):
    command = ["record", "--python", one_python, ttd.write("app.py", WORK + "work()")]
    with running(ttd, ttd.binary, *command) as process:
        wait_for_steps(ttd, "trace.ttd")
        notes = ttd.write("trace.ttd", "my notes")
        process.communicate(b"\n")
    assert (process.returncode, notes.read_text()) == (0, "my notes")
    assert names(ttd.folder) == ["trace.ttd", "trace.ttd.unredacted"]
    assert "<redacted:" in ttd.run("dump", "--values", "trace.ttd.unredacted").stdout


def test_a_recording_that_runs_out_of_room(ttd, one_python):
    source = """\
import os
password = f"Zq7v{48151623}"
for _ in range(60_000):
    noise = os.urandom(200)
"""
    command = [ttd.binary, "record", "--python", one_python, "-o", "t.ttd", "-c", source]
    done = subprocess.run(
        command,
        cwd=ttd.folder,
        env=ENVIRONMENT,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (3 << 20, 3 << 20)),
        capture_output=True,
        text=True,
        check=True,
    )
    assert "File too large" in done.stderr
    for trace in ttd.folder.glob("*.ttd"):
        assert SECRET not in decompressed(trace.read_bytes())
    assert "<redacted:" in ttd.run("replay", "t.ttd", "-c", "p password").stdout
