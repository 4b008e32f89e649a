"""Values read as Python shows them, and are never stale."""

import json
import textwrap

import pytest

from harness import PROGRAMS, packages


def record(ttd, python, body, *options, head="", **arguments):
    """Records `body` as the function `main`."""
    lines = textwrap.indent(textwrap.dedent(body).strip("\n"), "    ")
    source = f"exec({textwrap.dedent(head)!r})\ndef main():\n{lines}\n    return\nmain()\n"
    recording = ttd.record(python, *options, ttd.write("program.py", source), **arguments)
    assert (recording.done.returncode, recording.done.stderr) == (0, "")
    return recording


def history(recording, *names):
    """The texts that the variables have together at the steps of `main`."""
    steps = [row["step"] for row in recording.dump() if row["function"] == "main"]
    answers = recording.replay(*(each for step in steps for each in (f"goto {step}", "locals")))
    scopes = [{it["name"]: it["text"] for it in answer["variables"]} for answer in answers[1::2]]
    return [" ".join(scope[name] for name in names) for scope in scopes if {*names} <= {*scope}]


def at_end(recording, *names):
    step = max(row["step"] for row in recording.dump() if row["function"] == "main")
    answers = recording.replay(f"goto {step}", *(f"p {name}" for name in names))[1:]
    texts = {name: answer["text"] for name, answer in zip(names, answers, strict=True)}
    return texts, recording.values_at(step)["locals"]


def test_library_values_read_as_their_repr(ttd, python):
    recording = ttd.record(python, PROGRAMS / "library_values.py")
    expected = json.loads(recording.done.stdout)
    shown, dumped = at_end(recording, *expected)
    assert shown == expected
    for name in "dataclass", "point", "colour", "third", "path", "match", "ring", "numbers":
        assert dumped[name]["repr"] == expected[name]


def test_the_programs_own_code_is_not_run(ttd, python):
    body = """
        class Zone(datetime.tzinfo):
            def __repr__(self): print("ran")
        @dataclasses.dataclass
        class Own:
            a: int
            b: int = dataclasses.field(repr=False)
            def __repr__(self): print("ran")
        moment, own = datetime.datetime(2020, 1, 2, 3, 4, 5, tzinfo=Zone()), Own(1, 2)
        price = decimal.Decimal.__new__(decimal.Decimal, "1.5", decimal.Context())
        print(len(contextvars.copy_context()))
    """
    recording = record(ttd, python, body, head="import contextvars, dataclasses, datetime, decimal")
    assert recording.done.stdout == "0\n"
    assert at_end(recording, "moment", "own", "price")[0] == {
        "moment": "datetime.datetime(2020, 1, 2, 3, 4, 5, tzinfo=<Zone object>)",
        "own": "Own(a=1, b=2)",
        "price": "Decimal('1.5')",
    }


def test_descriptions_change_at_their_step(ttd, python):
    body = """
        class Thing: pass
        thing = Thing(); link = weakref.ref(thing); file = io.BytesIO(); view = memoryview(b"")
        file.close()
        view.release()
        del thing
    """
    recording = record(ttd, python, body, head="import io, weakref")
    assert history(recording, "file", "view", "link")[:4] == [
        "<_io.BytesIO object> <memory> <weakref; to 'Thing'>",
        "<_io.BytesIO object [closed]> <memory> <weakref; to 'Thing'>",
        "<_io.BytesIO object [closed]> <released memory> <weakref; to 'Thing'>",
        "<_io.BytesIO object [closed]> <released memory> <weakref; dead>",
    ]


@pytest.fixture
def science(ttd, python):
    head = "import array, collections, mmap, numpy as np, pandas as pd"
    environment = packages.environment(python)
    return lambda body, *options, **env: record(
        ttd, python, body, *options, head=head, env=environment | env
    )


def check_expressions(science, expected):
    body = "\n".join(f"v{number} = {source}" for number, source in enumerate(expected))
    shown, dumped = at_end(science(body), *(f"v{number}" for number in range(len(expected))))
    assert dict(zip(expected, shown.values(), strict=True)) == expected
    return list(dumped.values())


def test_arrays_and_tables(science):
    expected = {
        "np.arange(6).reshape(2, 3).T[::-1]": (
            "array([[2, 5], [1, 4], [0, 3]], shape=(3, 2), dtype=int64)"
        ),
        "pd.DataFrame({'n': [1, 2], 's': ['a', None], 'm': [3, 4]}, index=['p', 'q'])": (
            "DataFrame({'n': [1, 2], 's': ['a', nan], 'm': [3, 4]}, index=['p', 'q'], shape=(2, 3))"
        ),
        "np.array([0.1, np.nan], 'f4')": "array([0.1, nan], shape=(2,), dtype=float32)",
        "np.array([-1.5], 'f2')": "array([-1.5], shape=(1,), dtype=float16)",
        "np.array([-2], '>i2')": "array([-2], shape=(1,), dtype=int16)",
        "np.array(2**64 - 1, 'u8')": "array(18446744073709551615, shape=(), dtype=uint64)",
        "np.array([True, False])": "array([True, False], shape=(2,), dtype=bool)",
        "np.array([1 - 2.5j])": "array([(1-2.5j)], shape=(1,), dtype=complex128)",
        "np.array(['é', 'abc'])": "array(['é', 'abc'], shape=(2,), dtype=<U3)",
        "np.array([b'a\\xff'])": "array([b'a\\xff'], shape=(1,), dtype=|S2)",
        "np.array([{}, 'a'])": "array([{}, 'a'], shape=(2,), dtype=object)",
        "np.zeros((0, 2))": "array([], shape=(0, 2), dtype=float64)",
        "np.array(['2020-02-29', 'NaT'], 'M8[D]')": (
            "array(['2020-02-29', 'NaT'], shape=(2,), dtype=datetime64[D])"
        ),
        "np.ndarray(4, 'u1', (m := mmap.mmap(-1, 4))), m.close()": (
            "(array([...], shape=(4,), dtype=uint8) <4 more not recorded>, None)"
        ),
        "np.float64(1.5), np.int64(2), np.True_": "(np.float64(1.5), np.int64(2), np.True_)",
        "pd.Series([1, None], dtype='Int64', name='n')": (
            "Series([1, None], index=[0, 1], name='n', shape=(2,))"
        ),
        "pd.Series(['b', 'a'], dtype='category')": "Series(['b', 'a'], index=[0, 1], shape=(2,))",
        "pd.Series([0.5], pd.to_datetime(['2020-01-02 03:00+01:00']))": (
            "Series([0.5], index=['2020-01-02T02:00:00Z'], shape=(1,))"
        ),
        "pd.DataFrame()": "DataFrame({}, index=[], shape=(0, 0))",
    }
    matrix, table, *_ = check_expressions(science, expected)
    assert [item["repr"] for item in matrix["items"]] == list("251403")
    assert [label["repr"] for label in table["columns"]] == ["'n'", "'s'", "'m'"]
    assert [cell["repr"] for cell in table["rows"][0]] == ["'p'", "1", "'a'", "3"]


@pytest.mark.parametrize("allowance", ["100", "0"])
def test_changes_in_place_show_at_their_step_or_are_marked(science, allowance):
    body = """
        a, df = np.zeros(2, int), pd.DataFrame({"x": [1, 2]}); view = a[1:]
        a[0] = 1
        a += 1
        view[0] = 7
        view *= 2
        df["y"] = [3, 4]
        df.loc[0, "x"] = 9
    """
    recording = science(body, TTD_ALLOWANCE_PERCENT=allowance)
    arrays = ["[0, 0]", "[1, 0]", "[2, 1]", "[2, 7]", *["[2, 14]"] * 4]
    tables = [*["{'x': [1, 2]}"] * 5, "{'x': [1, 2], 'y': [3, 4]}"]
    tables += ["{'x': [9, 2], 'y': [3, 4]}"] * 2
    for name, truths in ("a", arrays), ("df", tables):
        for text, truth in zip(history(recording, name), truths, strict=True):
            is_marked = "<uncertain>" in text
            assert f"({truth}, " in text or is_marked
            assert not is_marked or allowance == "0"


def test_a_huge_object_is_cut_with_its_true_length(science):
    kinds = [
        "list",
        "tuple",
        "collections.deque",
        "set",
        "frozenset",
        "dict.fromkeys",
        "np.array",
        "pd.Series",
    ]
    sources = [f"{kind}(range(1000))" for kind in kinds] + ["array.array('i', range(1000))"]
    sources += ["pd.DataFrame({'a': range(500), 'b': 0})"]
    texts = ["'é' * 1000", "b'a' * 1000", "bytearray(1000)"]
    body = "\n".join(f"v{number} = {source}" for number, source in enumerate(sources + texts))
    recording = science(body, "--max-items", "10", "--max-text", "128")
    shown, dumped = at_end(recording, *(f"v{number}" for number in range(len(sources + texts))))
    assert dumped.keys() == shown.keys()
    for name, value in dumped.items():
        if "rows" in value:
            kept = len(value["rows"]) * len(value["columns"])
        else:
            held = value.get("items") or value.get("entries")
            kept = len(held or eval(value["repr"]))
        assert kept <= 128
        assert kept + value["omitted"] == 1000
        assert shown[name].endswith(f"<{value['omitted']} more not recorded>")


def test_every_character_is_escaped_as_the_interpreter_does(ttd, python):
    body = """
        points = [point for point in range(0x110000) if not 0xD800 <= point < 0xE000]
        texts = ["".join(map(chr, points[at : at + 4096])) for at in range(0, len(points), 4096)]
        shown = list(map(repr, texts))
    """
    recording = record(ttd, python, body)
    step = max(row["step"] for row in recording.dump() if row["function"] == "main")
    questions = [f"p repr(texts[{index}]) == shown[{index}]" for index in range(272)]
    count, *answers = recording.replay(f"goto {step}", "p len(texts)", *questions)[1:]
    assert count["text"] == "272"
    assert [index for index, answer in enumerate(answers) if answer["text"] != "True"] == []
