"""Bad input gets a message that names the cause: no panic, and no lost file."""

import os
import random

import pytest

from harness.compare import outcome
from harness.driver import run

READERS = [["info"], ["dump"], ["replay", "-c", "where"]]
PANIC_STATUS = 101
# Of the format version, which follows the magic bytes.
VERSION_OFFSET = 8


def assert_refused(done, *words):
    assert 0 < done.returncode != PANIC_STATUS
    assert "panicked" not in done.stderr
    for word in words:
        assert word.lower() in done.stderr.lower()


@pytest.fixture
def record(ttd, one_python):
    return lambda *arguments: ttd.run("record", "--python", one_python, *arguments)


@pytest.fixture
def trace(ttd, record):
    """An earlier recording, at the default path."""
    assert record("-c", "for i in range(2000):\n    earlier = str(i)").returncode == 0
    return ttd.folder / "trace.ttd"


def files_in(folder):
    return [path.read_bytes() for path in folder.iterdir() if path.is_file()]


@pytest.mark.parametrize("output", [[], ["-o", "trace.ttd"]], ids=["default", "named"])
def test_missing_script_leaves_the_earlier_trace(record, trace, output):
    earlier = trace.read_bytes()
    assert_refused(record(*output, "absent.py"), "absent.py")
    assert trace.read_bytes() == earlier


def test_missing_module(record):
    assert_refused(record("-m", "absent"), "No module named absent")


def test_missing_interpreter(ttd):
    assert_refused(ttd.run("record", "--python", "no/python", "-c", "pass"), "no/python")
    assert os.listdir(ttd.folder) == []


def test_syntax_error_is_reported_as_python_reports_it(ttd, python, trace):
    earlier = trace.read_bytes()
    ttd.write("broken.py", "def broken(:\n")
    done = ttd.run("record", "-q", "--python", python, "broken.py")
    assert_refused(done, "SyntaxError", "broken.py")
    assert outcome(done) == outcome(run(python, "broken.py", cwd=ttd.folder))
    assert earlier in files_in(ttd.folder)


@pytest.mark.parametrize(
    ("output", "cause"),
    [("absent/run.ttd", "no such"), ("file/run.ttd", "not a directory"), ("folder", "directory")],
)
def test_unwritable_output_stops_the_run_before_it_starts(ttd, record, output, cause):
    ttd.write("file", "")
    (ttd.folder / "folder").mkdir()
    done = record("-o", output, "-c", "print('ran')")
    assert_refused(done, output, cause)
    assert done.stdout == ""


def test_output_never_replaces_another_kind_of_file(ttd, record):
    script = ttd.write("app.py", "print('ran')\n")
    done = record("-o", "app.py", "app.py")
    assert_refused(done, "app.py", "trace")
    assert (done.stdout, script.read_text()) == ("", "print('ran')\n")


def test_default_output_never_loses_another_kind_of_file(ttd, record):
    ttd.write("trace.ttd", "my notes")
    assert "panicked" not in record("-c", "pass").stderr
    assert b"my notes" in files_in(ttd.folder)


def test_named_output_replaces_a_trace(ttd, record, trace):
    assert record("-o", trace, "-c", "later = 1").returncode == 0
    assert "later" in ttd.run("dump", "--values").stdout


def test_earlier_default_traces_are_moved_aside(ttd, record, trace):
    earlier = []
    for _ in range(3):
        earlier.append(trace.read_bytes())
        assert record("-c", f"later = {len(earlier)}").returncode == 0
    assert trace.read_bytes() not in earlier
    assert set(earlier) <= set(files_in(ttd.folder))


@pytest.mark.parametrize("reader", READERS, ids=lambda reader: reader[0])
class TestReading:
    def test_missing_trace(self, ttd, reader):
        assert_refused(ttd.run(*reader), "trace.ttd", "ttd record")

    @pytest.mark.parametrize("content", [b"", b"x", b"print(1)\n" * 99], ids=len)
    def test_file_that_is_not_a_trace(self, ttd, reader, content):
        path = ttd.write("other", content)
        assert_refused(ttd.run(*reader, "other"), "other", "not a", "trace")
        assert path.read_bytes() == content

    def test_newer_format(self, ttd, reader, trace):
        content = bytearray(trace.read_bytes())
        content[VERSION_OFFSET] += 1
        trace.write_bytes(content)
        assert_refused(ttd.run(*reader), "trace.ttd", "format", "upgrade")


def test_damaged_trace_gives_an_error_or_true_steps(ttd, trace):
    whole, steps = trace.read_bytes(), ttd.run("dump").stdout
    assert steps
    chance = random.Random(0)
    for attempt in range(30):
        damaged, at = bytearray(whole), chance.randrange(len(whole))
        if attempt % 2:
            del damaged[at:]
        else:
            damaged[at] ^= 0xFF
        trace.write_bytes(damaged)
        done = ttd.run("dump")
        assert steps.startswith(done.stdout)
        if done.returncode:
            assert_refused(done, "trace.ttd")
        elif done.stdout != steps:
            assert "cut short" in done.stderr


@pytest.mark.parametrize(
    ("command", "named"),
    [("frobnicate", "frobnicate"), ("p absent", "absent"), ("goto 99999999", "99999999")],
)
def test_bad_replay_command(ttd, trace, command, named):
    assert_refused(ttd.run("replay", trace, "-c", command), named)
