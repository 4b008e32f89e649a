"""Opening a stranger's trace. Forged ones are in cli/tests/forged.rs."""

import json
import re
import shutil

import pytest

from harness import PROGRAMS, ROOT, SAMPLES
from harness.driver import json_lines, output_of
from harness.syscalls import beyond_reading

SEEDS = PROGRAMS / "fuzz_seeds"
LOOKS = ["where", "ll", "locals", "dis", "why text", "history text", "find a", "output", "calls"]


def commands(lines):
    return [part for line in lines for part in ("-c", line)]


@pytest.fixture
def chunked(ttd, one_python):
    return ttd.record(one_python, shutil.copy(SEEDS / "several_chunks.py", ttd.folder))


@pytest.mark.parametrize(
    "reader",
    [["info"], ["dump", "--values", "--to", "20"], ["replay", *commands(LOOKS)], ["report"]],
    ids=lambda reader: reader[0],
)
@pytest.mark.parametrize("zipped", [False, True], ids=["trace", "zip"])
def test_no_other_file_is_touched_and_nothing_runs(ttd, chunked, reader, zipped):
    path = ttd.folder / "bug.zip" if zipped else chunked.path
    if zipped:
        output_of(ttd.binary, "share", chunked.path, "-o", path)
    assert beyond_reading(path, ttd.binary, *reader, path) == []


@pytest.mark.parametrize(
    ("script", "seen"),
    [
        (': <"$0"', None),
        ('env true; : <"$0"', "execve("),
        (': >written; : <"$0"', "O_CREAT"),
        (': >>"$0"', "O_WRONLY"),
        (': <"$0"; : <other', '"other"'),
        ('exec rm "$0"', "unlink"),
    ],
)
def test_the_watch_sees_what_it_must(ttd, script, seen):
    ttd.write("other", "")
    given = ttd.write("given", "")
    found = beyond_reading(given, "sh", "-c", script, given)
    assert any(seen in call for call in found) if seen else not found


def test_a_cut_trace_opens_up_to_the_cut_and_says_so(ttd, chunked):
    steps, whole = chunked.dump(), chunked.path.read_bytes()
    assert not chunked.info()["truncated"]
    chunked.path.write_bytes(whole[: len(whole) * 2 // 3])
    kept = chunked.dump()
    assert 0 < len(kept) < len(steps)
    assert kept[:-1] == steps[: len(kept) - 1]
    assert chunked.info()["truncated"]
    for reader in [["info"], ["dump"], ["replay", "-c", "p number"]]:
        done = ttd.run(*reader, chunked.path)
        assert done.returncode == 0
        assert "cut short" in done.stderr


@pytest.mark.parametrize("which", [0, 1])
def test_a_damaged_chunk_is_named_and_the_rest_stays_usable(ttd, chunked, which):
    steps, content = chunked.dump(), bytearray(chunked.path.read_bytes())
    events = [found.start() for found in re.finditer(b"TTDR\x05", content)]
    content[events[which] + 40] ^= 0xFF
    chunked.path.write_bytes(content)

    done = ttd.run("dump", chunked.path)
    first, last = map(int, re.search(r"steps (\d+) to (\d+) are left out", done.stderr).groups())
    assert done.returncode == 1
    after = len(steps) - last - 1
    assert after > 0
    assert json_lines(done.stdout)[-after:] == steps[-after:]
    name = f"the chunk from step {first} is damaged"
    assert name in ttd.run("info", chunked.path).stdout
    assert name in ttd.run("replay", chunked.path, "-c", f"goto {last}").stderr
    assert "several_chunks.py" in chunked.transcript("goto end", "where", "locals", "rstep")


def test_recorded_text_never_drives_the_terminal(ttd, one_python):
    codes = "\x1b]0;x\x07\x9b2J\u202e"
    program = f"""# {codes}
codes = {codes!r}
def f(text):
    print(text)
    raise type(codes, (Exception,), {{}})(text)  # {codes}
f.__code__ = f.__code__.replace(co_name=codes, co_qualname=codes)
globals()[codes] = {{codes: codes}}
f("a" + codes)
"""
    path = ttd.record(one_python, ttd.write(f"{codes}/{codes}.py", program), codes).path
    replay = ["replay", *commands([*LOOKS, "exceptions", "threads", "processes", "up", "locals"])]
    readers = [["info"], ["info", "--json"], ["dump", "--values"], replay, [*replay, "--json"]]
    for reader in [*readers, ["report"], ["share", "-o", "copy.ttd"]]:
        done = ttd.run(*reader, path)
        assert done.returncode == 0, done.stderr
        assert "]0;x" in done.stdout + done.stderr
        assert not set(done.stdout + done.stderr) & set("\x1b\x07\x9b\u202e"), reader


def test_a_short_fuzzing_run_finds_nothing(ttd, one_python):
    programs = [SEEDS / "concurrent_work.py", SAMPLES / "checkout.py"]
    traces = [ttd.record(one_python, shutil.copy(path, ttd.folder)).path for path in programs]
    # Under this profile, `cargo test` has built it already.
    build = ["cargo", "build", "--profile=test", "--workspace", "--example=fuzz"]
    build.append("--message-format=json")
    built = json.loads(output_of(*build, cwd=ROOT, timeout=900).splitlines()[-2])
    report = output_of(built["executable"], "0", "150", "600", *traces, timeout=900)
    counts = re.fullmatch(r"150 cases, (\d+) answers, (\d+) refusals, 0 findings .*\n", report)
    assert int(counts[1]) > int(counts[2]) > 0
