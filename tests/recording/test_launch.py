"""Every way to start a program records it, and leaves it unchanged."""

import os
import re
import signal

import pytest

from harness.compare import outcome, record_and_compare, record_unchanged
from harness.driver import output_of, run

INTROSPECT = """\
import sys
def work():
    print(__name__, sys.argv, sys.path, sorted(globals()))
work()
"""
# They belong to the program, though ttd has options of the same names.
ARGUMENTS = ["-o", "out", "--help", "two words", "--", "-q"]


def assert_ran_work(recording):
    assert recording.done.returncode == 0
    events = [row["event"] for row in recording.dump() if row["function"] == "work"]
    assert events == ["call", "line", "return"]


@pytest.mark.parametrize(
    "form",
    [["app.py"], ["-m", "app"], ["-m", "package"], ["-c", INTROSPECT]],
    ids=["script", "module", "package", "code"],
)
def test_launch_forms(ttd, python, form):
    ttd.write("app.py", INTROSPECT)
    ttd.write("package/__init__.py", "")
    ttd.write("package/__main__.py", INTROSPECT)
    assert_ran_work(record_unchanged(ttd, python, *form, *ARGUMENTS))


def test_console_script_runs_on_its_own_interpreter(ttd, python):
    venv = ttd.folder / "venv"
    output_of(python, "-m", "venv", "--without-pip", venv)
    ttd.write("source/app.py", INTROSPECT + "print(sys.prefix)\n")
    ttd.write("venv/bin/greet", f"#!{venv}/bin/python\nimport app\n").chmod(0o755)
    env = {"PATH": f"{venv}/bin{os.pathsep}{os.environ['PATH']}", "PYTHONPATH": "source"}
    plain = run(venv / "bin/greet", *ARGUMENTS, cwd=ttd.folder, env=env)
    recorded = ttd.run("record", "-q", "greet", *ARGUMENTS, env=env)
    assert outcome(recorded) == outcome(plain)
    assert '"work"' in ttd.run("dump").stdout


def test_default_interpreter_is_the_active_environments(ttd, one_python):
    venv = ttd.folder / "venv"
    output_of(one_python, "-m", "venv", "--without-pip", venv)
    code = "import sys; print(sys.prefix)"
    done = ttd.run("record", "-q", "-c", code, env={"VIRTUAL_ENV": str(venv)})
    assert done.stdout == f"{venv}\n"


@pytest.mark.parametrize(
    ("ending", "status"),
    [
        ("raise SystemExit(7)", 7),
        ("raise SystemExit('goodbye')", 1),
        ("[1, 2][0] / 0", 1),
        ("import os; os._exit(3)", 3),
        ("import os; os.kill(os.getpid(), 15)", -signal.SIGTERM),
    ],
)
def test_ends_as_the_program_does(ttd, python, ending, status):
    script = ttd.write("app.py", f"print(input(), flush=True)\n{ending}\n")
    recording = record_unchanged(ttd, python, script, status=status, stdin="typed\n")
    assert recording.done.stdout == "typed\n"
    assert recording.dump()[-1]["line"] == 2


def test_says_where_the_trace_is_and_how_to_open_it(ttd, one_python):
    done = ttd.run("record", "--python", one_python, "-o", "run.ttd", "-c", "print('hello')")
    assert (done.returncode, done.stdout) == (0, "hello\n")
    assert "ttd replay run.ttd" in done.stderr
    assert re.search(r"\d ?(B|bytes|[kKM]i?B)", done.stderr)


def test_other_interpreters_are_refused_before_anything_runs(ttd, refused_python):
    ttd.write("app.py", "open('ran', 'w').close()\n")
    done = ttd.run("record", "--python", refused_python, "app.py")
    assert done.returncode > 0
    (message,) = done.stderr.splitlines()
    assert "3.11" in message
    if refused_python.kind == "CPython":
        assert "{}.{}".format(*refused_python.version) in message
    else:
        assert refused_python.kind in message
    assert os.listdir(ttd.folder) == ["app.py"]


GREETING = 'def greet():\n    word = "café"\n    return word\nprint(ascii(greet()))\n'
SOURCES = {
    "bom": ("app.py", GREETING.encode("utf-8-sig")),
    "crlf": ("app.py", GREETING.replace("\n", "\r\n").encode()),
    "coding": ("app.py", f"# coding: latin-1\n{GREETING}".encode("latin-1")),
    "no final newline": ("app.py", GREETING.rstrip().encode()),
    "path": ("mes données/déjà vu.py", GREETING.encode()),
}


@pytest.mark.parametrize("kind", SOURCES)
def test_unusual_source_shows_like_a_clean_one(ttd, python, kind):
    script = ttd.write(*SOURCES[kind])
    recording = record_and_compare(ttd, python, script)
    script.unlink()
    returned = next(row for row in recording.dump("--values") if row["event"] == "return")
    assert returned["file"].endswith(SOURCES[kind][0])
    assert returned["locals"]["word"]["repr"] == "'café'"
    listing = recording.transcript(f"goto {returned['step']}", "list")
    for line in GREETING.splitlines():
        assert f"{line}\n" in listing
    assert "\ufeff" not in listing
