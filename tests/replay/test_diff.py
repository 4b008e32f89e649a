"""`ttd diff` names where two runs part and the value behind it, whatever else differs."""

import json
import shlex
import shutil
from dataclasses import dataclass

import pytest

from harness import PROGRAMS, SAMPLES, driver, interpreters, library

ORDERS = "item,quantity\ntea,1\njam,2\njam,9\ntea,2\ntea,1\n"
SETTING = "import os\nvalue = int(os.environ['VALUE'])\n"


@dataclass
class Answer:
    status: int
    text: str
    data: dict

    @property
    def deciding(self):
        return self.data["parting"]["at"]["bad"]["source"].strip()

    @property
    def earliest(self):
        """The line and both values of each earliest difference."""
        sides = [clue["origins"] for clue in self.data["clues"] if clue["is_earliest"]]
        return [(s["bad"]["source"].strip(), s["good"]["value"], s["bad"]["value"]) for s in sides]

    @property
    def guesses(self):
        guesses = [clue["guess"] for clue in self.data["clues"] if clue["guess"]]
        assert all(f"(a guess: {guess})" in self.text for guess in guesses)
        return guesses


def diff(ttd, good, bad, *options):
    text, data = (ttd.run("diff", good, bad, *options, *more) for more in ([], ["--json"]))
    assert text.returncode == data.returncode != 2, text.stderr
    return Answer(text.returncode, text.stdout, json.loads(data.stdout))


def record(ttd, python, side, *arguments, **env):
    """Records in a directory of the side's own."""
    trace = ttd.folder / f"{side}.ttd"
    command = [ttd.binary, "record", "-q", "--python", python, "-o", trace, *arguments]
    driver.run(*command, cwd=ttd.folder / side, env=env)
    return trace


@pytest.fixture
def programs(ttd):
    for side in ("good", "bad"):
        shutil.copytree(PROGRAMS / "diff", ttd.folder / side)


@pytest.fixture
def runs(ttd, one_python):
    """Compares runs of a program that is given a `value`."""

    def compare(source, good=1, bad=2, options=(), python=one_python):
        for side, value in {"good": good, "bad": bad}.items():
            ttd.write(f"{side}/app.py", SETTING + source)
            record(ttd, python, side, *options, "app.py", VALUE=str(value))
        return diff(ttd, "good.ttd", "bad.ttd")

    return compare


def setting(good=1, bad=2):
    return [("value = int(os.environ['VALUE'])", str(good), str(bad))]


def assert_quiet(answer):
    """The noise is mentioned as a passing difference, and is no part of the explanation."""
    assert answer.status == 1
    assert [aside["at"]["bad"]["function"] for aside in answer.data["asides"]] == ["connect"]
    clues = json.dumps(answer.data["clues"])
    assert not any(word in clues for word in ["noise.py", "pid", "0x", "'read'", "created="])


@pytest.mark.usefixtures("programs")
def test_hash_order(ttd, python):
    def status(seed):
        script = ttd.folder / "good/exporters.py"
        return driver.run(python, script, env={"PYTHONHASHSEED": seed}).returncode

    passing, failing = (next(s for s in map(str, range(99)) if status(s) == n) for n in (0, 1))
    good = record(ttd, python, "good", "exporters.py", PYTHONHASHSEED=passing)
    bad = record(ttd, python, "bad", "exporters.py", PYTHONHASHSEED=failing, BUSY_FOR="2")
    answer = diff(ttd, good, bad)
    assert answer.deciding == 'separator = exporter["separator"]'
    ((line, ours, theirs),) = answer.earliest
    assert line == "names = set(EXPORTERS)"
    assert ours != theirs and sorted(ours) == sorted(theirs)
    assert "PYTHONHASHSEED" in answer.text and "raises KeyError('separator')" in answer.text
    assert_quiet(answer)


def compare_inputs(ttd, ours, theirs):
    ttd.write("good/orders.csv", ORDERS)
    ttd.write("bad/orders.csv", ORDERS.replace("9", "-9"))
    good = record(ttd, ours, "good", "invoices.py")
    answer = diff(ttd, good, record(ttd, theirs, "bad", "invoices.py", BUSY_FOR="1"))
    assert answer.deciding == "if amount < 0:"
    assert answer.earliest == [("for row in csv.DictReader(file):", "'9'", "'-9'")]
    assert_quiet(answer)


@pytest.mark.usefixtures("programs")
def test_differing_input(ttd, python):
    compare_inputs(ttd, python, python)


@pytest.mark.usefixtures("programs")
def test_across_python_versions(ttd):
    oldest, *_, newest = interpreters.newest_patches() * 2
    if oldest == newest:
        pytest.skip("needs two versions")
    compare_inputs(ttd, oldest, newest)


@pytest.mark.usefixtures("programs")
def test_changed_setting(ttd, python):
    good = record(ttd, python, "good", "uploads.py", BUSY_FOR="3")
    answer = diff(ttd, good, record(ttd, python, "bad", "uploads.py", PROFILE="bulk"))
    assert answer.deciding == "if len(batch) > SERVER_LIMIT:"
    line = 'self.profile = os.environ.get("PROFILE", "standard")'
    assert answer.earliest == [(line, "'standard'", "'bulk'")]
    assert answer.guesses == []
    assert_quiet(answer)


def test_versions_take_one_path(ttd, python):
    source = (
        "import asyncio\n"
        "def double(n):\n    return 2 * n\n"
        "async def pause():\n    await asyncio.sleep(0)\n"
        "async def main():\n    await pause()\n"
        "table = {\n    n: [double(m) for m in range(n) if m]\n    for n in range(4)\n}\n"
        "print(sum(len(row) for row in table.values()), asyncio.run(main()))\n"
    )
    script = ttd.write("app.py", source)
    good, bad = (ttd.record(each, script).path for each in (interpreters.supported()[0], python))
    assert diff(ttd, good, bad).status == 0


def test_a_trace_is_the_same_as_itself(ttd, one_python):
    trace = ttd.record(one_python, SAMPLES / "tickets.py").path
    answer = diff(ttd, trace, trace)
    assert (answer.status, answer.data["same"], answer.data["commands"]) == (0, True, [])
    assert "take the same path" in answer.text


@pytest.mark.parametrize(
    ("sample", "bug", "fix", "named"),
    [
        ("checkout", "paid=1760, staff=True", "paid=2200", "prices[name] = prices[name] * 80"),
        ("routes", 'network.close("bridge", "harbour")', "pass", "network.close("),
        ("sensors", r"\N{MINUS SIGN}", "-", "'\N{MINUS SIGN}18.0'"),
        ("tickets", '"web-2": 5', '"web-2": 8', "tasks ran in another order"),
    ],
)
def test_samples_against_their_edited_copies(ttd, one_python, sample, bug, fix, named):
    source = (SAMPLES / f"{sample}.py").read_text()
    ttd.write("good/app.py", "# Moved down.\n\n" + source.replace(bug, fix))
    ttd.write("bad/app.py", source)
    answer = diff(ttd, *(record(ttd, one_python, side, "app.py") for side in ("good", "bad")))
    assert named in answer.text.split("The paths also differ")[0].split("The earliest")[1]
    assert "The source differs in app.py." in answer.text


@pytest.mark.parametrize("name", ["it's a $trace.ttd", "-dash.ttd", "line\nbreak\x1b.ttd"])
def test_the_commands_open_the_traces_there(ttd, runs, name):
    runs("if value > 1:\n    raise ValueError\nprint('fine')\n")
    (ttd.folder / "bad.ttd").rename(ttd.folder / name)
    done = ttd.run("diff", "--", "good.ttd", name)
    assert done.returncode == 1, done.stderr
    *_, good, bad = done.stdout.splitlines()
    for command in good, bad:
        script = f'ttd() {{ {shlex.quote(str(ttd.binary))} "$@"; }}; {command}'
        assert "if value > 1:" in driver.output_of("bash", "-c", script, cwd=ttd.folder)


def test_a_passing_difference_is_not_the_headline(runs):
    answer = runs("for _ in range(value):\n    pass\nprint('done')\n")
    assert (answer.status, answer.data["parting"], answer.data["outcome"]) == (1, None, None)
    assert answer.data["other_partings"] == 1


def test_extra_turns_of_an_inner_loop_stay_in_their_outer_turn(runs):
    source = (
        "for turn in range(3):\n"
        "    for _ in range(50 * value if turn == 0 else 1):\n        pass\n"
        "    if turn * value == 4:\n        raise ValueError\n"
    )
    answer = runs(source)
    assert (answer.deciding, answer.earliest) == ("if turn * value == 4:", setting())
    assert answer.data["other_partings"] == 1


def test_a_retried_read_is_blamed_and_not_the_retry(runs):
    source = (
        "def ready(attempt):\n    return attempt >= value\n"
        "for attempt in range(9):\n"
        "    reply = os.getcwd().endswith('good')\n"
        "    if ready(attempt):\n        break\n"
        "assert reply\n"
    )
    assert runs(source).earliest == [("reply = os.getcwd().endswith('good')", "True", "False")]


@pytest.mark.parametrize(
    "ending",
    [
        "10 / (2 - value)\n",
        "with open(os.devnull):\n    10 / (2 - value)\nprint()\n",
        "try:\n    {1: 1}[value]\nexcept KeyError:\n    raise SystemError\n",
        "try:\n    with open(os.devnull):\n        [0, 1][value]\nexcept IndexError:\n    1 / 0\n",
        "os.kill(os.getpid(), 9 * (value - 1))\nprint()\n",
        "import sys\nsys.exit(value - 1)\n",
        "raise ValueError(value)\n",
        "print('total:', value * 3)\n",
        "handler = [None, int, len][value]\nhandler(5)\n",
        "rows = []\nfor n in range(9):\n    if n != value * 5 - 6:\n        rows.append(n)\n"
        "assert len(rows) == 9\n",
        "seen = set()\nfor n in range(5):\n    seen.add(n * value)\nassert 3 in seen\n",
    ],
)
def test_every_kind_of_ending_leads_to_the_value(runs, ending):
    answer = runs(ending)
    assert (answer.status, answer.earliest) == (1, setting())


def test_a_filter_is_blamed_and_not_the_ids_that_it_passes(runs, python):
    source = (
        "import uuid\nages = {str(uuid.uuid4()): age for age in (30, 1)}\n"
        "def is_old(key):\n    return ages[key] >= value\n"
        "old = [key for key in ages if is_old(key)]\nassert len(old) == 2\n"
    )
    assert runs(source, python=python).earliest == setting()


def test_output_that_matters_comes_before_timestamps(runs):
    answer = runs("import time\nprint(time.time(), os.getcwd())\nprint('total', value)\n")
    assert answer.data["outcome"]["line"] == 2
    assert answer.data["outcome"]["values"] == {"good": r"'total 1\n'", "bad": r"'total 2\n'"}


def test_a_result_comes_before_the_messages_of_a_retry(runs):
    answer = runs("for _ in range(value):\n    print('retrying')\nprint('total', value * 3)\n")
    assert answer.data["outcome"]["values"] == {"good": r"'total 3\n'", "bad": r"'total 6\n'"}
    answer = runs("if value > 1:\n    print('refused')\nelse:\n    print('accepted')\nprint()\n")
    assert "refused" in answer.data["outcome"]["values"]["bad"]
    assert answer.earliest == setting()


def test_large_values_are_shown_where_they_differ(runs):
    answer = runs("text = 'a' * 5000 + str(value) + 'z' * 5000\nassert '1' in text\n")
    assert "a1z" in answer.text and "a2z" in answer.text and "index 4976" in answer.text
    answer = runs("rows = [0] * 900 + [value]\nassert sum(rows) == 1\n")
    assert "rows[900]" in answer.text


@pytest.mark.parametrize("key", ["<uncertain>", "<contents not recorded>", "wait..."])
def test_a_key_that_reads_like_a_mark_is_an_ordinary_key(runs, key):
    answer = runs(f"def main():\n    return {{{key!r}: value}}\nraise ValueError(main())\n")
    assert answer.data["outcome"]["values"] == {
        "good": repr(ValueError({key: 1})),
        "bad": repr(ValueError({key: 2})),
    }


def test_a_cut_key_proves_no_difference(runs):
    source = "keys = {(0,) * 900 + (value,)}\nassert max(keys)[-1] == 1\n"
    answer = runs(source, options=["--max-items", "100"])
    about_keys = [it for it in answer.data["clues"] if it["origins"]["bad"]["expression"] == "keys"]
    assert about_keys and not any(clue["differs"] for clue in about_keys)


def test_a_long_sum_is_followed_to_its_first_differing_term(runs):
    source = (
        "def main():\n    total = 0\n    for n in range(200_000):\n"
        "        term = value if n == 1234 else 1\n        total += term\n"
        "    assert total == 200_000\nmain()\n"
    )
    answer = runs(source)
    assert answer.earliest == setting() and "bad   1236" in answer.text
    assert answer.guesses == []
    assert len(answer.data["clues"]) < 10 and answer.data["other_partings"] == 0


def test_secrets_and_cut_values_are_not_said_to_differ(ttd, one_python, runs):
    ttd.write("app.py", "import os\nkey = os.environ['API_TOKEN']\nassert key.endswith('1')\n")
    tokens = ["Zq8vN2xLw0Rt5YbC1", "Hs4mK7pDe9Ua3JfG2"]
    traces = [ttd.record(one_python, "app.py", env={"API_TOKEN": it}).path for it in tokens]
    answer = diff(ttd, *traces)
    assert "<redacted:" in answer.text and "may or may not differ" in answer.text
    assert answer.earliest == [] and not any(token in answer.text for token in tokens)
    source = "rows = [0] * 900 + [value]\nassert rows[-1] == 1\n"
    answer = runs(source, options=["--max-items", "100"])
    assert "more not recorded>" in answer.text and answer.earliest == setting()


def test_recorded_text_is_inert(runs):
    answer = runs("text = '\x1b[2J' * value  # \x1b[31m\nassert len(text) == 4, text\n")
    assert "\x1b" not in answer.text and r"\x1b[31m" in answer.text


THREADS = """\
import threading
shared = {}
def work(name, wait, done):
    wait.wait()
    for _ in range(3):
        shared["last"] = name
    done.set()
gates = [threading.Event() for _ in range(3)]
def start(name, first):
    thread = threading.Thread(target=work, args=(name, *(gates[:2] if first else gates[1:])))
    thread.start()
    return thread
threads = [start("a", value == 1), start("b", value == 2)]
gates[0].set()
for thread in threads:
    thread.join()
"""


def test_interleaving_alone_is_no_parting(runs):
    assert runs(THREADS).status == 0


def test_interleaving_is_named_when_it_is_the_cause(runs):
    answer = runs(THREADS + "assert shared['last'] == 'b'\n")
    assert answer.earliest == [('shared["last"] = name', "'b'", "'a'")]
    assert "ran in another order" in answer.text


@pytest.mark.parametrize(
    "start",
    [
        "import threading\nthreading.Thread(target=check, args=[value]).start()\n",
        "import asyncio\nasync def job(n):\n    await asyncio.sleep(0)\n    check(n)\n"
        "async def main():\n    await asyncio.gather(job(0), job(value))\nasyncio.run(main())\n",
        "if os.fork() == 0:\n    check(int(os.environ['VALUE']))\nelse:\n    os.wait()\n",
    ],
    ids=["thread", "task", "process"],
)
def test_a_failure_off_the_main_thread(runs, start):
    answer = runs("def check(n):\n    if n > 1:\n        raise ValueError\n" + start)
    assert answer.deciding == "if n > 1:"
    assert [values for _, *values in answer.earliest] == [["1", "2"]]
    assert ("--process 1" in answer.text) == ("fork" in start)


def test_dropped_steps(runs):
    source = (
        "def main():\n    for _ in range(value * 1000):\n        pass\n"
        "    for n in range(300_000):\n        noise = hash(str(n))\n"
        "        if n * value == 599_990:\n            raise ValueError\nmain()\n"
    )
    answer = runs(source, options=["--max-size", "400K"])
    assert all(run["first_step"] > 0 for run in answer.data["runs"].values())
    assert answer.deciding == "if n * value == 599_990:"
    assert [values for _, *values in answer.earliest] == [["1", "2"]]
    assert "Earlier steps were dropped" in answer.text


@pytest.mark.parametrize("options", [["--from", "9"], ["--drop-sources"], ["--drop-text"]])
def test_a_shared_copy(ttd, runs, options):
    runs("for n in range(9):\n    if n * value == 14:\n        raise ValueError\n")
    assert ttd.run("share", "bad.ttd", "-o", "copy.zip", *options).returncode == 0
    answer = diff(ttd, "good.ttd", "copy.zip")
    assert answer.data["parting"]["at"]["bad"]["line"] == 4
    assert answer.data["other_partings"] == 0


FLAKY = """\
import os
import pytest

@pytest.fixture
def cart():
    yield {"tea": int(os.environ["VALUE"]), "pid": os.getpid()}

def test_cart(cart):
    count = cart["tea"]
    assert count == 1
"""


def test_a_flaky_test(ttd, one_python):
    env = library.with_pytest(library.lay_out(ttd.folder / "library"))
    for side, value in {"good": "1", "bad": "2"}.items():
        ttd.write(f"{side}/test_cart.py", FLAKY)
        record(ttd, one_python, side, "-m", "pytest", **env, VALUE=value)
    folder = ttd.folder / "bad"
    driver.run(one_python, "-m", "pytest", "--ttd", cwd=folder, env={**env, "VALUE": "2"})
    for bad in ["bad.ttd", next(folder.glob("ttd-traces/*.ttd"))]:
        answer = diff(ttd, "good.ttd", bad)
        assert answer.deciding == "assert count == 1"
        assert answer.earliest == [(FLAKY.splitlines()[5].strip(), "1", "2")]


def test_recorded_calls_with_different_results(ttd, one_python):
    source = (
        "import ttd\n@ttd.record(f'{value}.ttd')\ndef price(n):\n    return n * 3\nprice(value)\n"
    )
    env = library.with_pytest(library.lay_out(ttd.folder / "library"))
    script = ttd.write("app.py", SETTING + source)
    for value in "12":
        driver.output_of(one_python, script, cwd=ttd.folder, env={**env, "VALUE": value})
    outcome = diff(ttd, "1.ttd", "2.ttd").data["outcome"]
    assert (outcome["kind"], outcome["values"]) == ("result", {"good": "3", "bad": "6"})


def test_unrelated_programs(ttd, one_python):
    traces = [ttd.record(one_python, SAMPLES / f"{it}.py").path for it in ("routes", "sensors")]
    answer = diff(ttd, *traces)
    assert answer.status == 1 and "where the source differs" in answer.text


def test_trouble(ttd, one_python, runs):
    runs("print(value)\n")
    damaged = bytearray((ttd.folder / "bad.ttd").read_bytes())
    damaged[damaged.index(b"TTDR\x05") + 40] ^= 0xFF
    empty = ttd.write("empty.ttd", bytes(damaged[:12]))
    for path, cause in [
        ("missing.ttd", "No such file"),
        (ttd.write("text.ttd", "text"), "not a ttd trace"),
        (ttd.write("damaged.ttd", bytes(damaged)), "damaged"),
        (empty, "no steps were recorded"),
    ]:
        done = ttd.run("diff", "good.ttd", path)
        assert (done.returncode, done.stdout) == (2, "")
        assert str(path) in done.stderr and cause in done.stderr
    assert ttd.run("diff", "good.ttd", "bad.ttd", "--process", "0,7").returncode == 2


@pytest.mark.parametrize(
    ("clock", "total"),
    [("perf_counter", "sum(row['tax'] for row in rows)"), ("time", "sum(map(tax_of, rows))")],
)
def test_a_time_in_each_record_is_not_the_cause(runs, clock, total):
    answer = runs(f"""\
import operator, time
rows, tax_of = [], operator.itemgetter("tax")
for net in (0, 10):
    rows.append({{"at": time.{clock}(), "tax": net * value}})
total = {total}
assert total < 15
""")
    assert answer.earliest == setting()


def test_a_random_id_in_each_record_is_not_a_second_cause(runs):
    answer = runs("""\
import uuid
jobs = [{"id": uuid.uuid4().hex}]
assert len(jobs) >= value
""")
    assert answer.earliest == setting()


@pytest.mark.parametrize("options", [[], ["--drop-text"]])
def test_a_shared_copy_is_the_same_as_its_original(ttd, one_python, options):
    script = ttd.write("app.py", "name = 'C-' + str(104)\nprint(name)\nraise ValueError(name)")
    original = ttd.record(one_python, script).path
    assert ttd.run("share", original, *options, "-o", "copy.zip").returncode == 0
    assert diff(ttd, "copy.zip", original).status == 0


def test_tasks_that_append_in_another_order(runs):
    answer = runs("""\
import asyncio
done = []
async def job(name, pauses):
    for _ in range(pauses):
        await asyncio.sleep(0)
    done.append(name)
async def main():
    await asyncio.gather(job("a", 3 * value), job("b", 4))
    assert done == ["a", "b"]
asyncio.run(main())
""")
    assert "added their items in another order" in answer.text
    assert "left as it was" not in answer.text


@pytest.mark.parametrize(
    "copy", ["{name: it for name, it in settings.items()}", "json.loads(json.dumps(settings))"]
)
def test_one_of_several_differing_parts_is_a_guess(runs, copy):
    source = f"""\
import json
settings = {{"host": %s, "quota": value}}
def load():
    return {copy}
loaded = load()
assert loaded["quota"] == 1
"""
    answer = runs(source % "os.getcwd()[-3:]")
    assert answer.earliest == setting()
    assert answer.guesses == ["other parts of `settings` differ too"]
    assert "behind that" not in answer.text
    answer = runs(source % "'same'")
    assert (answer.earliest, answer.guesses) == (setting(), [])


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        (
            "import json\nhost = os.getcwd()[-3:]\n"
            "assert json.loads(json.dumps({'host': host, 'quota': value}))['quota'] == 1\n",
            "which input went into",
        ),
        (
            "host = os.getcwd()[-3:]\n"
            "total = 0 * len(host) + int(os.getenv('VALUE'))\nassert total == 1\n",
            "was not followed",
        ),
        (
            "row = {'quota': value}\nif value > 1:\n    row['note'] = 1\n"
            "assert max(row.values()) < 2\n",
            "other parts of `row`",
        ),
    ],
    ids=["several inputs", "unrecorded input", "extra key"],
)
def test_a_trail_that_may_be_harmless_says_so(runs, source, reason):
    answer = runs(source)
    assert len(answer.guesses) == len(answer.earliest) > 0
    assert all(reason in guess for guess in answer.guesses)


def test_a_difference_that_went_away_is_not_the_earliest(runs):
    answer = runs("""\
early = len(os.path.basename(os.getcwd()))
def main():
    total = 0
    for n in range(100):
        term = early if n == 1 else -early if n == 90 else value if n == 95 else 0
        total += term
    assert total == 1
main()
""")
    assert (answer.earliest, answer.guesses) == (setting(), [])


def test_a_buffer_is_followed_to_its_change_in_place(runs):
    answer = runs("data = bytearray(3)\ndata[1] = value\ndata[2] = 7\nassert sum(data) == 8\n")
    assert answer.earliest == setting()


def test_a_worker_that_raises_is_the_answer(runs):
    answer = runs("""\
import multiprocessing
def work():
    return 1 / (2 - value)
worker = multiprocessing.get_context("fork").Process(target=work)
worker.start()
worker.join()
assert worker.exitcode == 0
""")
    assert answer.deciding == "return 1 / (2 - value)"
