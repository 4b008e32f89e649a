"""Attributes, classes and comparisons are Python's, marked or refused, and never guessed."""

import importlib
import json

from harness import PROGRAMS, library, packages
from harness.compare import record_unchanged
from harness.driver import json_lines
from harness.records import decompressed

ANSWERED = """
    order.number ; order.note ; order.limit ; order.unit ; Order.limit ; hasattr(order, 'other')
    order.other ; order.__dict__['guarded'] ; worker.job ; vars(worker)['daemon'] ; worker._daemonic
    isinstance(order, Cart) ; isinstance(context, Cart) ; isinstance(sys, Cart) ; context.__class__
    isinstance(proxy, (Cart, type(proxy))) ; type(proxy).__name__ ; isinstance(claiming, Cart)
    claiming.__class__ ; isinstance(Cart, int) ; slotted.full ; slotted.empty ; vars(slotted)
    logger.name ; logger.propagate ; identifier.int ; vars(identifier) ; vars(numbers) ; error.pos
    error.args ; error.__cause__ ; status.value ; status.name ; status.phrase ; address.path
    ordered.keys() ; repr(ordered.items()) ; issubclass(1, Cart) ; Heir.__module__ ; Heir.__doc__
    sorted(set(numbers)) ; sum(n for n in {*numbers}) ; len({n % 3 for n in set(numbers)})
"""
OBSTACLES = {
    "worker.daemon": "threading.Thread.daemon",
    "getattr(worker, 'daemon', 0)": "threading.Thread.daemon",
    "order.guarded": "library.Model.guarded",
    "order.guarded_too": "Order.guarded_too",
    "order.tags": "library.Model.tags",
    "bare.number": "library.Model.number",
    "context.user": "_thread._local.__getattribute__",
    "hasattr(context, 'other')": "_thread._local.__getattribute__",
    "vars(method)": "method.__getattribute__",
    "vars(context)": "__dict__",
    "shouting.other": "library.Loud.__getattribute__",
    "shouting.__class__": "library.Loud.__getattribute__",
    "isinstance(fake, Cart)": "NonCallableMock.__class__",
    "fake.__class__": "NonCallableMock.__class__",
    "hasattr(plain_fake, 'other')": "NonCallableMock.__getattr__",
    "isinstance(proxy, Cart)": "library.Proxy.__class__",
    "Masked.__name__": "library.Meta.__name__",
    "Heir.__annotations__": "Heir.__annotations__",
    "lazy.version": "Lazy.version",
    "None | Cart": "union",
    "type(iter(numbers))": "iterator",
}


def replies(ttd, recording, *commands):
    return json_lines(
        ttd.run("replay", recording.path, "--json", stdin="\n".join(commands)).stdout
    )[-len(commands) :]


def said(reply):
    return reply.get("text") or reply["message"]


def look(ttd, python, texts=()):
    asked = ttd.write("asked.json", json.dumps(texts))
    return ttd.record(python, PROGRAMS / "lookups.py", asked)


def test_a_lookup_is_pythons_or_is_refused_by_name(ttd, python):
    texts = [text.strip() for line in ANSWERED.strip().splitlines() for text in line.split(" ; ")]
    recording = look(ttd, python, texts)
    asked = [*texts, *OBSTACLES, "list(set(numbers))", "shouting.word"]
    got = dict(zip(asked, replies(ttd, recording, *(f"p {it}" for it in asked)), strict=True))
    answers = {it: got[it].get("text") or got[it]["message"].split(":")[0] for it in texts}
    assert answers == dict(zip(texts, json.loads(recording.done.stdout), strict=True))
    for text, obstacle in OBSTACLES.items():
        assert obstacle in got[text].get("message", ""), (text, got[text])
    assert got["list(set(numbers))"]["uncertain"] and got["shouting.word"]["uncertain"]


def test_a_hidden_entry_is_not_listed_or_followed_as_the_attribute(
    ttd, one_python, tmp_path, monkeypatch
):
    recording = look(ttd, one_python)
    for reply in replies(ttd, recording, "watch worker.daemon", "history worker.daemon"):
        assert "threading.Thread.daemon" in reply["message"]
    monkeypatch.syspath_prepend(library.lay_out(tmp_path / "api")["PYTHONPATH"])
    with importlib.import_module("ttd").open(recording.path) as trace:
        attributes = trace[-1].globals["worker"].attributes
        assert "daemon" not in attributes
        assert attributes["__dict__['daemon']"].text == "True"
        assert attributes["job"] == "j"


PATCHED = """\
import abc, ctypes
exec('''
class Model(metaclass=meta):
    limit = count = 1
def hide():
    Model.size, Model.limit = property(lambda self: 0), 2
def restore():
    del Model.size
    type.__setattr__(Model, "limit", 1)
def churn():
    for _ in range(1000):
        Model.count += 1
''', scope := {"__name__": "library", "meta": abc.ABCMeta})
class Strict(type):
    def __setattr__(cls, name, value):
        super().__setattr__(name, value)
class Point(ctypes.Structure):
    pass
Point._fields_, Strict("Kind", (), {}).size = [("x", ctypes.c_int)], 1
model = scope["Model"]()
model.size = 5
scope["hide"]()
print(model.size, model.limit)
scope["restore"]()
print(model.size, model.limit)
scope["churn"]()
scope["hide"]()
print(model.size, model.count)
"""


def test_a_patch_of_a_librarys_class_shows_at_once(ttd, python):
    script = ttd.write("patched.py", PATCHED)
    recording = record_unchanged(ttd, python, script, env={"TTD_ALLOWANCE_PERCENT": "0"})
    stops = [f"b {n}" for n, line in enumerate(PATCHED.splitlines(), 1) if "print" in line]
    asked = ["c", "p model.size", "p model.limit"] * 2 + ["c", "p model.size", "p model.count"]
    got = replies(ttd, recording, "goto start", *stops, *asked)[-len(asked) :]
    hidden, raised, size, limit, again, count = (said(it) for n, it in enumerate(got) if n % 3)
    assert "`library.Model.size` is a property" in hidden and again == hidden
    assert [text.removesuffix(" <uncertain>") for text in (raised, size, limit)] == ["2", "5", "1"]
    assert "`library.Model.count` was not recorded" in count


def test_a_librarys_constants_are_redacted_and_dropped_like_other_text(ttd, one_python):
    # Both are written backwards, so that only the class has them.
    program = """\
maker = '''type("Client", (), dict(
    __module__="library", password="Pm3Kw7Vx9qZ"[::-1], motto="wols dna ydaets"[::-1]
))()'''
client = eval(maker, {})
breakpoint()
"""
    recording = ttd.record(one_python, ttd.write("client.py", program))
    password, motto = map(said, replies(ttd, recording, "p client.password", "p client.motto"))
    assert "<redacted:" in password and motto == "'steady and slow'"
    assert b"Zq9xV7wK3mP" not in decompressed(recording.path.read_bytes())
    assert ttd.run("share", recording.path, "-o", "shared.ttd", "--drop-text").returncode == 0
    assert b"steady and slow" not in decompressed((ttd.folder / "shared.ttd").read_bytes())


def test_numpys_strings_compare_as_text(ttd, one_python):
    program = """\
import json, sys
import numpy as np, pandas as pd
label, raw, day = np.unique(["dog", "cat"])[0], np.bytes_(b"a"), np.datetime64("2020-01-01")
counts, grid, table = {label: 1}, np.zeros((2, 3)), pd.DataFrame({"n": [1]})
print(json.dumps([repr(eval(text)) for text in sys.argv[1:]]))
breakpoint()
"""
    texts = """
        label == 'cat' ; 'cat' != label ; label in 'category' ; label in {'cat'} ; counts['cat']
        label < 'dog' ; len(label) ; repr(label) ; f'{label}' ; label.upper() ; ord(raw)
        raw == b'a' ; grid.shape ; table.shape
    """
    texts = [text.strip() for line in texts.strip().splitlines() for text in line.split(" ; ")]
    script, environment = ttd.write("labels.py", program), packages.environment(one_python)
    recording = ttd.record(one_python, script, *texts, env=environment)
    *got, day = replies(ttd, recording, *(f"p {it}" for it in [*texts, "day == '2020-01-01'"]))
    answers = [said(reply).removesuffix(" <uncertain>") for reply in got]
    assert answers == json.loads(recording.done.stdout)
    assert "datetime64.__eq__" in day["message"]
