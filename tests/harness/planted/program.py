"""Puts plants of every kind together as one program."""

import json
import textwrap
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from harness.planted import encodings, holders, ordinary, routes, syntaxes, vendors
from harness.planted.plant import Plant

PLANTS_OF_A_KIND = 8
START = """\
import enum, getpass, logging, os, sys
from collections import OrderedDict, deque, namedtuple
from dataclasses import make_dataclass
from types import SimpleNamespace
from typing import NamedTuple
import library
kept, failures = {}, [ValueError("the end")]
"""
END = 'raise ExceptionGroup("all plants have run", failures)\n'
# It is not recorded, and keeps no text where the recorder could reach it.
LIBRARY = """\
import json, os, typing
def given(plant, index):
    with open(f"given/{plant}.json") as file:
        return json.load(file)[index]
class Hidden:
    def __init__(self, value):
        self._value = value
class Sealed:
    __slots__ = ("content",)
    def __init__(self, content):
        self.content = content
class Address(typing.NamedTuple):
    drivername: str
    username: str
    password: str
    host: str
class Request:
    def __init__(self):
        self.META = dict(os.environ.items(), REQUEST_METHOD="GET")
"""


def spelled_out(write):
    return lambda plant: routes.spell_out(plant, *write(plant))


def kinds() -> dict[str, Callable[[Plant], None]]:
    texts = {f"syntaxes.{write.__name__}": write for write in syntaxes.ALL}
    texts |= {f"vendors.{name}": partial(vendors.vendor, name=name) for name in vendors.SHAPES}
    texts["vendors.json_web_token"] = vendors.json_web_token
    found = {name: spelled_out(write) for name, write in texts.items()}
    for module in (holders, encodings, ordinary):
        group = module.__name__.rpartition(".")[2]
        found |= {f"{group}.{grow.__name__}": grow for grow in module.ALL}
    return found


def plants(seed: int, only: Sequence[str] = ()) -> list[Plant]:
    """With `only`, those whose kind has one of these texts in its name."""
    grown = []
    for index, (kind, grow) in enumerate(kinds().items()):
        if not only or any(text in kind for text in only):
            for number in range(index * PLANTS_OF_A_KIND, (index + 1) * PLANTS_OF_A_KIND):
                grown.append(Plant(seed, number, kind))
                grow(grown[-1])
    return grown


def write(plants: Sequence[Plant], folder: Path) -> None:
    """Writes `app.py`, and all that it reads."""
    files, source = {"library.py": LIBRARY}, START
    for plant in plants:
        body = textwrap.indent("\n".join([*plant.lines, "return"]), "    ")
        source += f"def plant_{plant.number}():\n{body}\nplant_{plant.number}()\n"
        files[f"given/{plant.number}.json"] = json.dumps(plant.given)
        files |= {f"{name}.py": text for name, text in plant.modules.items()}
    (folder / "given").mkdir(parents=True)
    for name, text in (files | {"app.py": source + END}).items():
        (folder / name).write_text(text, encoding="utf-8")
