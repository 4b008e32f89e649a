"""Recorded values, whose contents are read when they are looked at."""

import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, SupportsIndex, TypeVar, overload

from . import _plain
from ._errors import TraceError
from ._replayer import Replayer, inert

Child = TypeVar("Child")

# Even, so that a page holds whole entries.
PAGE = 1000
MOST_SHOWN = 20


def preview(texts: Iterator[str], separator: str = ", ") -> str:
    shown = [text for _, text in zip(range(MOST_SHOWN), texts, strict=False)]
    return separator.join(shown if next(texts, None) is None else [*shown, "..."])


class Value:
    """A value as it was at one step. `==` and `bool` go by `to_python`, and refuse as it does."""

    __slots__ = ("_keys", "_pages", "_replayer", "_shown")

    def __init__(self, replayer: Replayer, shown: dict[str, Any]) -> None:
        self._replayer, self._shown = replayer, shown
        self._pages: dict[tuple[str, int], Any] | None = None
        self._keys: dict[object, Value] | None = None

    @property
    def type(self) -> str:
        """The name of its class."""
        return str(self._shown["type"])

    @property
    def text(self) -> str:
        """How it reads, with its marks, in about 160 characters at most."""
        return str(self._shown["text"])

    @property
    def id(self) -> int | None:
        """Names one object for its whole life. A scalar or a computed value has none."""
        return self._shown.get("id")

    @property
    def uncertain(self) -> bool:
        """Whether unrecorded code may have changed it, or what it was read from."""
        return "uncertain" in self._shown

    @property
    def omitted(self) -> int:
        """How many items or characters at its end were not recorded, or `True` if not known."""
        count: int = self._shown.get("omitted", 0)
        return count

    @property
    def redacted(self) -> bool:
        """Whether it is itself text with a label for a secret. Keys and items answer apart."""
        return "redacted" in self._shown

    @property
    def items(self) -> Sequence["Value"]:
        """The recorded items of a list, tuple, set, deque or array, or the rows of a table."""
        return _Lazy(self._count("items"), lambda index: self._child("items", index))

    @property
    def entries(self) -> Sequence[tuple["Value", "Value"]]:
        """The recorded keys and values of a dict."""
        return self._pairs("entries")

    @property
    def attributes(self) -> Mapping[str, "Value"]:
        """The object's own attributes, and members such as an exception's `args`."""
        return {str(name._shown["data"]): value for name, value in self._pairs("attributes")}

    def pretty(self) -> str:
        """How it reads in up to a million characters, over several lines."""
        if handle := self._shown.get("handle"):
            return str(self._replayer.ask("text", handle=handle)["text"])
        return str(self._shown.get("whole", self.text))

    def to_python(self) -> Any:
        """A copy made of built-in types. Raises `TraceError` unless that is whole and exact."""
        shown = self._shown
        if handle := shown.get("handle"):
            reply = self._replayer.ask("data", handle=handle)
            return _plain.build(reply["root"], reply["containers"])
        if "uncertain" in shown or "redacted" in shown:
            raise TraceError(f"{self} is {'uncertain' if self.uncertain else 'redacted'}")
        if "data" not in shown:
            raise TraceError(f"{self} has no plain form")
        return _plain.build(shown["data"], [])

    def __getitem__(self, key: object) -> "Value":
        """A dict's value by its key, or the item at a position of a sequence, array or table."""
        part = self._page("attributes", 0)["subscripted"] if "handle" in self._shown else None
        if part == "entries":
            return self._entry(key)
        if part is None:
            raise TypeError(
                f"{self} cannot be indexed here; see its `items`, `attributes` or `to_python()`"
            )
        if not isinstance(key, SupportsIndex):
            raise TypeError(f"{self} takes a position, not {key!r}")
        index, count = operator.index(key), len(self.items)
        if self.omitted and not 0 <= index < count:
            raise TraceError(f"item {key} of {self} was not recorded")
        if self.uncertain and not -count <= index < count:
            raise TraceError(f"cannot tell whether {self} has an item {key}")
        return self.items[index]

    # Python would otherwise iterate by `__getitem__`, which means nothing for a dict.
    __iter__ = None

    def __eq__(self, other: object) -> bool:
        return bool(self.to_python() == (other.to_python() if isinstance(other, Value) else other))

    def __bool__(self) -> bool:
        return bool(self.to_python())

    def __str__(self) -> str:
        return inert(self.text)

    def __repr__(self) -> str:
        return f"<Value {self}>"

    def _entry(self, key: object) -> "Value":
        if self._keys is None:
            keys = {}
            for recorded, value in self.entries:
                try:
                    keys[recorded.to_python()] = value
                except (TraceError, TypeError):
                    continue
            self._keys = keys
        if key in self._keys:
            return self._keys[key]
        if self.omitted or self.uncertain or len(self._keys) < len(self.entries):
            raise TraceError(f"cannot tell whether {self} has the key {key!r}; see its `entries`")
        raise KeyError(key)

    def _pairs(self, part: str) -> Sequence[tuple["Value", "Value"]]:
        def pair(index: int) -> tuple[Value, Value]:
            return self._child(part, 2 * index), self._child(part, 2 * index + 1)

        return _Lazy(self._count(part) // 2, pair)

    def _count(self, part: str) -> int:
        return int(self._page(part, 0)["count"]) if "handle" in self._shown else 0

    def _child(self, part: str, index: int) -> "Value":
        return Value(self._replayer, self._page(part, index // PAGE)["children"][index % PAGE])

    def _page(self, part: str, number: int) -> Any:
        if self._pages is None:
            self._pages = {}
        pages = self._pages
        if (part, number) not in pages:
            pages[part, number] = self._replayer.ask(
                "children", handle=self._shown["handle"], part=part, skip=number * PAGE, limit=PAGE
            )
        return pages[part, number]


class _Lazy(Sequence[Child]):
    def __init__(self, length: int, child: Callable[[int], Child]) -> None:
        self._indexes, self._child = range(length), child

    def __len__(self) -> int:
        return len(self._indexes)

    @overload
    def __getitem__(self, index: int) -> Child: ...
    @overload
    def __getitem__(self, index: slice) -> list[Child]: ...
    def __getitem__(self, index: int | slice) -> Child | list[Child]:
        if isinstance(index, slice):
            return list(map(self._child, self._indexes[index]))
        if not -len(self) <= index < len(self):
            raise IndexError(f"there is no item {index}; it has {len(self)}")
        return self._child(self._indexes[index])

    def __iter__(self) -> Iterator[Child]:
        return map(self._child, self._indexes)

    def __repr__(self) -> str:
        return f"[{preview(map(repr, self))}]"


class Variables(Mapping[str, Value]):
    """The variables of one scope at one step."""

    __slots__ = ("_look", "_one", "_replayer", "_whole")

    def __init__(self, replayer: Replayer, look: Callable[[Any], Any], scope: str) -> None:
        self._replayer, self._look, self._one = replayer, look, scope
        self._whole: dict[str, Any] | None = None

    @property
    def complete(self) -> bool:
        """False if the scope may have further names, which were not recorded."""
        return not self._look(f"{self._one}s").keys() & {"uncertain", "omitted"}

    def __getitem__(self, name: str) -> Value:
        if self._whole is None and isinstance(name, str) and name.isidentifier():
            shown = self._look((self._one, name))
        else:
            shown = self._all().get(name)
        if shown is None:
            raise KeyError(name)
        return Value(self._replayer, shown)

    def __iter__(self) -> Iterator[str]:
        return iter(self._all())

    def __len__(self) -> int:
        return len(self._all())

    def __repr__(self) -> str:
        return "{" + ", ".join(f"{name!r}: {value}" for name, value in self.items()) + "}"

    def _all(self) -> dict[str, Any]:
        if self._whole is None:
            listed = self._look(f"{self._one}s")["variables"]
            self._whole = {shown["name"]: shown for shown in listed}
        return self._whole
