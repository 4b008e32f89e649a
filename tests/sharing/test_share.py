"""`ttd share`, and opening the zip that it writes."""

import json
import socket
import stat
import zipfile
from pathlib import Path

import pytest

from harness.driver import Recording
from harness.records import decompressed

BUSY = """\
import asyncio, json, threading

class Tally:
    def __init__(self):
        self.counts = {}

def numbers():
    total = 0
    while True:
        total += 1
        yield total * 2**70

def work(tally, turns):
    for turn in turns:
        tally.counts[turn] = sorted([3, 1, 2], key=lambda n: -n)

async def tick(log):
    for turn in range(2):
        await asyncio.sleep(0)
        log.append(json.loads("[{}]", object_hook=lambda found: turn))

async def both(log):
    await asyncio.gather(tick(log), tick(log))

tally, source, log, long = Tally(), numbers(), [], "é" * 5000
print(next(source))
thread = threading.Thread(target=work, args=(tally, "ab"))
thread.start()
thread.join()
asyncio.run(both(log))
long += "!"
print(next(source), len(long))
tally.counts["missing"]
"""

LONG = """\
import random

def draw(turn):
    return random.random() + turn

kept = {"early": ["set", "once"]}
try:
    for turn in range(12_000):
        kept[turn % 7] = draw(turn)
    raise ValueError(turn)
finally:
    for turn in range(6_000):
        draw(turn)
"""


def share(ttd, recording, *options, name="bug.zip", env=None):
    done = ttd.run("share", recording.path, "-o", name, *options, env=env)
    assert done.returncode == 0, done.stderr
    return Recording(ttd.binary, ttd.folder / name, done)


def refusal(ttd, *arguments):
    done = ttd.run(*arguments)
    assert done.returncode == 1, done
    return done.stderr


def without_paths(value):
    """Paths are all that a copy changes."""
    if isinstance(value, dict):
        kept = [key for key in value if key not in ("file", "redacted")]
        return {key: without_paths(value[key]) for key in kept}
    if isinstance(value, list):
        return [without_paths(inner) for inner in value]
    if isinstance(value, str) and ("/" in value or "<ttd:cwd>" in value):
        return "a path"
    return value


def steps(recording, first, last):
    return without_paths(recording.dump("--values", "--from", str(first), "--to", str(last)))


def unpacked(path):
    """Every decompressed byte of a trace, in which only padding may lie outside the records."""
    data, at = path.read_bytes(), 12
    while data[at : at + 4] == b"TTDR":
        at += 32 + int.from_bytes(data[at + 5 : at + 9], "little")
    assert not data[at:-16].strip(b"\0")
    return decompressed(data)


def test_a_copy_shows_the_same_from_whichever_step_it_starts(ttd, python):
    original = ttd.record(python, ttd.write("busy.py", BUSY))
    last = original.info()["steps"] - 1
    expected = steps(original, 0, last)
    for first in range(0, last, 9):
        end = min(first + 25, last)
        copy = share(ttd, original, "--from", str(first), "--to", str(end))
        assert steps(copy, first, end) == expected[first : end + 1]
        look = [f"goto {first}", "where"]
        assert without_paths(copy.replay(*look)) == without_paths(original.replay(*look))


def test_a_copy_fits_its_size_around_the_failure(ttd, one_python):
    original = ttd.record(one_python, ttd.write("long.py", LONG))
    crash = original.info()["processes"][0]["crash"]["step"]
    copy = share(ttd, original, "--max-size", "40K")
    assert 15_000 < copy.path.stat().st_size <= 40_000 < original.path.stat().st_size
    assert stat.S_IMODE(copy.path.stat().st_mode) == 0o600
    assert f"with the failure at step {crash}" in copy.done.stdout
    info = copy.info()
    first, last = info["first_step"], info["first_step"] + info["steps"] - 1
    assert 0 < first < crash < last < original.info()["steps"] - 1
    assert info["processes"][0]["crash"]["step"] == crash
    for step in first, crash - 5, last - 5:
        assert steps(copy, step, step + 5) == steps(original, step, step + 5)
    assert "['set', 'once']" in copy.transcript("p kept")


def test_a_range_before_a_death_shows_no_death(ttd, one_python):
    script = ttd.write("dies.py", "import os\na = 1\nb = 2\nos.kill(os.getpid(), 9)\n")
    original = ttd.record(one_python, script)
    copy = share(ttd, original, "--to", "2")
    assert "without the failure" in copy.done.stdout
    assert copy.info()["processes"][0]["crash"] is None
    assert "Killed" not in copy.transcript("goto 2", "where")
    assert "Killed" in share(ttd, original).transcript("where")


@pytest.mark.parametrize("ending", ["pass", "os.kill(os.getpid(), 9)"])
def test_doubt_that_was_logged_after_the_range_is_kept(ttd, one_python, ending):
    # A change that C code makes through an address is found late.
    change = "ctypes.pythonapi.PyList_Reverse(ctypes.c_void_p(id(held[0])))"
    ttd.write("hidden.py", f"import ctypes\nheld = []\ndef change():\n    {change}\n")
    program = f"""\
import hidden, os
data = [[[list(range(500))]]]
hidden.held.append(data[0][0][0])
hidden.change()
for turn in range(3):
    pass
{ending}
"""
    script = ttd.write("main.py", program)
    frugal = {"TTD_ALLOWANCE_PERCENT": "0"}
    original = ttd.record(one_python, "--exclude", "hidden", script, env=frugal)
    rows = steps(original, 0, 99)
    assert "uncertain" in json.dumps(rows[6])
    for first, last in (0, 6), (6, 7):
        copy = share(ttd, original, "--from", str(first), "--to", str(last))
        assert steps(copy, first, last) == rows[first : last + 1]


def test_an_object_too_large_for_the_copy_is_marked(ttd, one_python):
    program = "import random\nbig = [random.random() for _ in range(9000)]\nsmall = [1, 2]\n"
    program += "for turn in range(900):\n    big[0] = turn\n1 / 0\n"
    copy = share(ttd, ttd.record(one_python, ttd.write("big.py", program)), "--max-size", "20K")
    assert "the contents of 1 object" in copy.done.stdout
    big, small = copy.transcript("p big", "p small").splitlines()[-2:]
    assert (big, small) == ("[...] <contents not recorded>", "[1, 2]")


def test_a_copy_names_no_directory_user_or_host(ttd, python):
    home = ttd.folder / "wombat"
    program = """\
import json, os, pathlib, socket, sys
here = os.path.dirname(__file__)
texts = [here.encode(), bytearray(here.encode() * 3), (here + " é ") * 400, pathlib.Path.home()]
who = f"{os.environ['USER']}@{socket.gethostname()}"
print(who, sys.executable)  # for wombat
json.loads("{}", object_hook=lambda found: open(here + "/absent"))
"""
    env = {"HOME": str(home), "USER": "wombat"}
    script = ttd.write("wombat/project/main.py", program)
    original = ttd.record(python, script, home / "input", env=env)
    copy = share(ttd, original, name="bug.ttd", env=env)
    private = [str(ttd.folder), "wombat", str(Path(python).parent.parent / "lib")]
    host = socket.gethostname()
    private += [f"@{host}"] if len(host) > 2 and host != "localhost" else []
    before, after = unpacked(original.path), unpacked(copy.path)
    assert [text for text in private if text.encode() in before] == private
    assert [text for text in private if text.encode() in after] == []
    shown = copy.transcript("where", "p here")
    assert "'<ttd:home>/project'" in shown
    assert "json/decoder.py" in shown
    for text in "here", "texts[2]":
        assert "redacted" in refusal(ttd, "replay", copy.path, "-c", f"p len({text})")


def test_dropped_text_and_sources_are_gone_and_marked(ttd, python):
    program = """\
import decimal, sys
class Box:
    def __init__(self, word):
        self.word, self.size = word, 7
def check(box, table):
    raise ValueError(box.word)  # proprietary
word = sys.argv[1]
print(word)
more = [word.encode(), bytearray(word.encode()), word * 2000, decimal.Decimal("31.4159")]
check(Box(word), {word: 1})
"""
    original = ttd.record(python, ttd.write("main.py", program), "marmalade")
    no_text = share(ttd, original, "--drop-text", name="a.ttd")
    assert b"marmalade" in unpacked(original.path)
    assert b"marmalade" not in unpacked(no_text.path)
    shown = no_text.transcript("p box", "p more[3]")
    assert "word=<str object> <contents not recorded>" in shown
    assert "size=7" in shown
    assert "31.4159" in original.transcript("p more[3]").splitlines()[-1]
    assert "31.4159" not in shown.splitlines()[-1]
    for expression in "box.word == 'x'", "len(box.word)", "'marmalade' in table", "table['x']":
        answer = ttd.run("replay", no_text.path, "-c", f"p {expression}")
        assert "recorded" in answer.stderr, (expression, answer)

    no_sources = share(ttd, original, "--drop-sources", name="b.ttd")
    assert b"proprietary" in unpacked(original.path)
    assert b"proprietary" not in unpacked(no_sources.path)
    assert "no bytecode" in refusal(ttd, "replay", no_sources.path, "-c", "dis")
    assert "without sources" in ttd.run("info", no_sources.path).stdout
    assert "main.py:6 in check" in no_sources.transcript("where")
    assert "'marmalade'" in no_sources.transcript("p box.word")


def test_the_process_that_failed_is_kept(ttd, one_python):
    program = "import os\nif os.fork() == 0:\n    n = 5\n    n / 0\nos.wait()\n"
    original = ttd.record(one_python, ttd.write("forks.py", program))
    copy = share(ttd, original)
    counts = [[it["steps"] for it in each.info()["processes"]] for each in (original, copy)]
    assert counts[0] == counts[1]
    alone = share(ttd, original, "--process", "1")
    assert [it["steps"] for it in alone.info()["processes"]] == [0, counts[0][1]]
    assert alone.transcript("p n").endswith("5\n")


def test_share_overwrites_only_another_copy(ttd, one_python):
    original = ttd.record(one_python, ttd.write("main.py", "a = 1\n"))
    (ttd.folder / "link.ttd").symlink_to(original.path)
    with zipfile.ZipFile(ttd.folder / "photos.zip", "w") as photos:
        photos.writestr("cat.png", "cat")
    for name, cause in {
        "link.ttd": "being copied",
        "main.py": "not a trace",
        "photos.zip": "not a trace",
    }.items():
        before = (ttd.folder / name).read_bytes()
        assert cause in refusal(ttd, "share", original.path, "-o", name)
        assert (ttd.folder / name).read_bytes() == before
    assert "--max-size" in refusal(ttd, "share", original.path, "--max-size", "300")
    assert "no step 50" in refusal(ttd, "share", original.path, "--from", "50")
    assert not (ttd.folder / "trace.zip").exists()


@pytest.mark.parametrize(
    ("names", "stated_size", "cause"),
    [
        (["notes.txt", "../../escape/a.ttd", "__MACOSX/._a.ttd"], None, None),
        (["notes.txt"], None, "no .ttd file"),
        (["a.ttd", "b.ttd"], None, "several"),
        (["a.ttd"], 3_000_000_000, "up to 500"),
        (["a.ttd"], 100, "cannot open"),
    ],
)
def test_a_strangers_zip_is_read_or_refused_and_never_unpacked(
    ttd, one_python, names, stated_size, cause
):
    original = ttd.record(one_python, ttd.write("main.py", "a = 1\n"))
    with zipfile.ZipFile(ttd.folder / "theirs.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for name in names:
            archive.writestr(name, original.path.read_bytes())
        archive.filelist[0].file_size = stated_size or archive.filelist[0].file_size
    files = set(ttd.folder.rglob("*"))
    if cause:
        assert cause in refusal(ttd, "info", "theirs.zip")
    else:
        assert Recording(ttd.binary, ttd.folder / "theirs.zip", None).dump() == original.dump()
    assert set(ttd.folder.rglob("*")) == files
