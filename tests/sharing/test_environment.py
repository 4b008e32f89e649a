"""Copies of the environment hold labels, and what recorded code takes out is ordinary."""

import os
import re
import textwrap

from harness import driver, library
from harness.driver import Recording
from harness.records import decompressed

# No name here is secret-like, and each value has `unread` in it.
UNREAD = {
    "NOTE": "an-unread-note",
    "LONG_NOTE": "a long unread note " * 30,
    "accented": "unread café ☕",
    "RAW_NOTE": os.fsdecode(b"unread \xff"),
    "NÖTE": "unread under an accented name",
}
LABEL = r"'<environment:\d+>'"


def record(ttd, python, source, *options, **variables):
    script = ttd.write("app.py", textwrap.dedent(source))
    recording = ttd.record(python, *options, script, env=UNREAD | variables)
    assert recording.done.returncode == 0, recording.done.stderr
    return recording


def has_unread(recording):
    return b"unread" in decompressed(recording.path.read_bytes())


def shown(recording, *expressions):
    return [answer["text"] for answer in recording.replay(*(f"p {it}" for it in expressions))]


def test_no_kind_of_copy_holds_a_value(ttd, python):
    source = """
        import collections, copy, os, types, unittest.mock, wsgiref.handlers
        def keywords(**given):
            return given
        class Table(dict):
            pass
        def main():
            itself, data, binary = os.environ, os.environ._data, dict(os.environb)
            plain, added, merged = os.environ.copy(), dict(os.environ, X="1"), os.environ | {}
            others = [Table(plain), collections.OrderedDict(plain), collections.UserDict(plain)]
            others += [types.MappingProxyType(plain), copy.deepcopy(plain), keywords(**plain)]
            spread, wsgi = types.SimpleNamespace(**plain), wsgiref.handlers.read_environ()
            filled, old = {}, dict.fromkeys(plain, "")
            filled.update(plain)
            old["NOTE"], old["LONG_NOTE"] = plain["NOTE"][:1], ""
            old["NOTE"] = plain["NOTE"]
            old["LONG_NOTE"] = plain["LONG_NOTE"]
            os.path.basename("x")
            plain["LONG_NOTE"] = "short"
            with unittest.mock.patch.dict(os.environ, clear=True) as patched:
                pass
            breakpoint()
        main()
    """
    recording = record(ttd, python, source)
    assert not has_unread(recording)
    entries = ["merged['NOTE']", "old['NOTE']", "spread.NOTE", "wsgi['NOTE']", "data[b'NOTE']"]
    *texts, binary = shown(recording, *entries)
    assert re.fullmatch(LABEL, texts[0]) and set(texts) == {binary.removeprefix("b")}
    assert binary.startswith("b")
    assert shown(recording, "added['X']", "plain['LONG_NOTE']") == ["'1'", "'short'"]


def test_a_librarys_mapping_of_pairs_holds_no_value(ttd, one_python):
    folding = """\
import os
class Folding:
    def __init__(self):
        self.store = {name.lower(): (name, value) for name, value in os.environ.items()}
"""
    ttd.write("folding.py", folding)
    source = "import folding\ntable = folding.Folding()\nbreakpoint()"
    recording = record(ttd, one_python, source, "--exclude", "folding.py")
    assert not has_unread(recording)
    assert re.fullmatch(LABEL, *shown(recording, "table.store['note'][1]"))


def test_what_recorded_code_takes_out_is_ordinary(ttd, python):
    source = """
        import os, types
        REGION = os.environ["REGION"]
        class Settings:
            REGION = os.getenv("REGION")
        def main():
            copy, holder = os.environ.copy(), Settings()
            local, pair, other = copy["REGION"], ("REGION", REGION), {"place": REGION}
            vars(holder)["REGION"] = REGION
            spread = types.SimpleNamespace(REGION=REGION)
            unlike = {"REGION": "south"}
            breakpoint()
        main()
    """
    recording = record(ttd, python, source, REGION="north")
    places = ["REGION", "Settings.REGION", "holder.REGION", "spread.REGION", "local", "pair[1]"]
    assert set(shown(recording, *places, "other['place']")) == {"'north'"}
    assert shown(recording, "unlike") == ["{'REGION': 'south'}"]
    assert not has_unread(recording)


def test_variables_of_other_times_and_processes(ttd, python):
    ttd.write("loader.py", "import os\nearly = dict(os.environ)\nos.environ['LATE'] = 'un' 'read'")
    source = """
        import os, subprocess, sys
        if sys.argv[1:]:
            sys.exit(len(copy := os.environ.copy()) < 5)
        import loader
        del os.environ["NOTE"]
        early, late = loader.early, os.environ.copy()
        if os.fork() == 0:
            forked = os.environ.copy()
            os._exit(0)
        os.wait()
        command = f"OWN=$(printf 'un%s too' read) {sys.executable} app.py child"
        subprocess.run(command, shell=True, check=True)
    """
    recording = record(ttd, python, source, "--exclude", "loader.py")
    assert len(recording.info()["processes"]) == 3
    assert not has_unread(recording)


def test_a_block_knows_copies_from_before_it(ttd, one_python):
    source = """\
import os, ttd
copy = os.environ.copy()
del os.environ["NOTE"]
with ttd.record("x.ttd"):
    count = len(copy)
"""
    env = library.lay_out(ttd.folder / "library") | UNREAD
    driver.output_of(one_python, ttd.write("app.py", source), cwd=ttd.folder, env=env)
    recording = Recording(ttd.binary, ttd.folder / "x.ttd", None)
    assert re.fullmatch(LABEL, *shown(recording, "copy['NOTE']"))
    assert not has_unread(recording)


def test_setting_a_variable_changes_no_other_mapping(ttd, one_python):
    source = """
        import os
        wanted, data = {"MODE": "batch"}, os.environ._data
        os.environ.update(wanted)
        os.environ["MODE"] = "live"
        os.path.basename("x")
        breakpoint()
    """
    recording = record(ttd, one_python, source)
    assert shown(recording, "wanted") == ["{'MODE': 'batch'}"]
    assert len(set(re.findall(LABEL, recording.transcript("history data[b'MODE']")))) == 2


def test_every_reader_says_that_the_value_is_left_out(ttd, one_python):
    source = """
        import os
        copy = os.environ.copy()
        if copy["MODE"] == "live":
            mode = copy["MODE"]
            print(mode)
        breakpoint()
    """
    live, other = (record(ttd, one_python, source, MODE=mode) for mode in ["live", "other"])
    for question in ["len(copy['MODE'])", "copy['MODE'] == 'live'", "'x' in copy.values()"]:
        done = ttd.run("replay", live.path, "-c", f"p {question}")
        assert done.returncode == 1 and "redacted" in done.stderr, question
    assert shown(live, "'MODE' in copy", "type(copy['MODE']).__name__") == ["True", "'str'"]
    entries = live.values_at(live.info()["steps"] - 1)["locals"]["copy"]["entries"]
    assert next(value for key, value in entries if key["repr"] == "'MODE'")["redacted"]
    (found,) = live.replay("find an-unread-note")
    assert [gap["cause"] for gap in found["gaps"]] == ["redacted"]
    assert "may or may not differ" in ttd.run("diff", live.path, other.path).stdout
    assert "came out of os.environ.copy" in live.transcript("why mode")

    ask = "import sys, ttd; print(ttd.open(sys.argv[1])[-1].eval('copy')['MODE'].redacted)"
    env = library.lay_out(ttd.folder / "library")
    assert driver.output_of(one_python, "-c", ask, live.path, env=env) == "True\n"


def test_a_label_is_no_secret_and_no_redact_keeps_the_value(ttd, one_python):
    source = "import os\ncopy = os.environ.copy()\nbreakpoint()"
    recording = record(ttd, one_python, source, DB_PASSWORD="Zq7v48151623")
    assert re.fullmatch(LABEL, *shown(recording, "copy['DB_PASSWORD']"))
    assert recording.info()["redacted"] == {}
    kept = record(ttd, one_python, source, "--no-redact")
    assert shown(kept, "copy['NOTE']") == ["'an-unread-note'"]
