"""A frame shows the text that its code was compiled from, or says why it has none."""

import sys

import pytest

from harness import driver, library
from harness.driver import Recording

OLD = "def rule(n):\n    return n + 1\ndef late(n):\n    return n + 2\n"
EDITS = {
    "shifted": "import os\n" + OLD,
    "operator": OLD.replace("+", "-"),
    "constant": OLD.replace("1", "7").replace("2", "8"),
    "appended": OLD.replace("1", "1 + n").replace("2", "2 + n"),
}


def returns(recording, file):
    """The stop at each return of a function in `file`."""
    rows = [row for row in recording.dump() if row["event"] == "return"]
    rows = [row for row in rows if file in row["file"] and row["function"] != "<module>"]
    return recording.replay(*(f"goto {row['step']}" for row in rows))


def record_itself(ttd, python, program):
    env = library.lay_out(ttd.folder / "library")
    done = driver.run(python, ttd.write("app.py", program), cwd=ttd.folder, env=env)
    assert done.returncode == 0, done.stderr
    return Recording(ttd.binary, ttd.folder / "x.ttd", done)


@pytest.mark.parametrize("edit", EDITS)
def test_each_version_of_a_reloaded_module_has_its_own_text(ttd, one_python, edit):
    ttd.write("rules.py", OLD)
    program = f"""\
import importlib, pathlib, rules
old = rules.late
rules.rule(1)
pathlib.Path("rules.py").write_text({EDITS[edit]!r})
importlib.reload(rules).rule(1)
old(1)
"""
    stops = returns(ttd.record(one_python, ttd.write("app.py", program)), "rules.py")
    new = next(line for line in EDITS[edit].splitlines() if "return" in line)
    assert [stop["source"] for stop in stops] == ["    return n + 1", new, "    return n + 2"]


def test_a_reload_that_runs_a_stale_pyc_shows_the_old_text(ttd, one_python):
    ttd.write("rules.py", OLD)
    program = f"""\
import importlib, os, pathlib, rules
before = os.stat("rules.py")
pathlib.Path("rules.py").write_text({EDITS["operator"]!r})
os.utime("rules.py", ns=(before.st_atime_ns, before.st_mtime_ns))
print(importlib.reload(rules).rule(1))
"""
    env = {"PYTHONDONTWRITEBYTECODE": ""}
    recording = ttd.record(one_python, ttd.write("app.py", program), env=env)
    assert recording.done.stdout == "2\n"
    assert [stop["source"] for stop in returns(recording, "rules.py")] == ["    return n + 1"]


@pytest.mark.parametrize("edit", EDITS)
def test_a_file_edited_before_the_recording_is_said_to_have_changed(ttd, one_python, edit):
    ttd.write("rules.py", OLD)
    program = f"""\
import pathlib, rules, ttd
pathlib.Path("rules.py").write_text({EDITS[edit]!r})
with ttd.record("x.ttd"):
    rules.rule(1)
"""
    recording = record_itself(ttd, one_python, program)
    (stop,) = returns(recording, "rules.py")
    assert (stop["line"], stop["source"], stop["source_changed"]) == (2, None, True)
    go = f"goto {stop['step']}"
    assert "rules.py:2 in rule <source changed>" in recording.transcript(go, "where")
    assert "the file changed" in ttd.run("replay", "x.ttd", "-c", go, "-c", "list").stderr


def test_a_module_written_during_the_run_keeps_its_text(ttd, python):
    text = """\
"é"
from __future__ import annotations
class Shelf:
    size: int = -1
    def __find(self, n: int = 10 ** 30):
        assert n not in {"a", "b", 1.5, (2, b"c")}, f"{n!r:>{n}}"
        return [m for m in (1, 2) if m < n][1:]
    find = __find
"""
    program = f"""\
import pathlib
pathlib.Path("rules.py").write_text({text!r}, "utf-8")
import rules
rules.Shelf().find()
"""
    stops = returns(ttd.record(python, ttd.write("app.py", program)), "rules.py")
    assert len(stops) >= 2
    assert all(stop["source"] == text.splitlines()[stop["line"] - 1] for stop in stops)


@pytest.mark.parametrize("file", ["page.html", "app.py"])
def test_generated_code_shows_no_line_of_the_file_that_it_is_named_for(ttd, python, file):
    ttd.write("page.html", "<p>filler, and more filler to make a line that is long</p>\n" * 9)
    generated = "def root(context):\n    name = context.get('name')\n    return str(name) * 2\n"
    program = f"""\
exec(compile({generated!r}, {file!r}, "exec"))
print("a line that is long enough to have all those columns")
print("and another line, in the place of the generated return", root({{}}))
"""
    recording = ttd.record(python, ttd.write("app.py", program))
    (stop,) = returns(recording, file)
    assert (stop["file"], stop["source"]) == (f"{ttd.folder / file} (generated)", None)
    assert recording.replay("goto end")[0]["source"].startswith("print(")


@pytest.mark.parametrize("is_written_late", [False, True])
def test_a_test_that_pytest_has_rewritten_keeps_its_text(ttd, is_written_late):
    test = "def test_sum():\n    total = sum([1, 2])\n    assert total + 1 == 4, 'sum'\n"
    ttd.write("test_it.py", test)
    program = f"""\
import pathlib, pytest
if {is_written_late}:
    pathlib.Path("test_it.py").write_text({test!r})
pytest.main(["-q", "test_it.py"])
"""
    env = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    recording = ttd.record(sys.executable, ttd.write("app.py", program), env=env)
    assert [stop["source"] for stop in returns(recording, "test_it.py")] == [test.splitlines()[2]]
