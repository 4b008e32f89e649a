"""Builds plain Python data from a `data` reply. It only ever calls the built-in types."""

from collections import deque
from collections.abc import Callable
from typing import Any

from ._errors import TraceError

# Hashing a tuple recurses in C, with no check.
MAX_TUPLE_DEPTH = 10_000

_SCALARS: dict[str, Callable[[str], object]] = {
    "int": lambda digits: int(digits, 16),
    "float": float,
    "complex": complex,
    "str": lambda text: text.encode("latin-1").decode(errors="surrogatepass"),
    "bytes": lambda text: text.encode("latin-1"),
}
_MUTABLE = {"list": list, "deque": deque, "set": set, "dict": dict, "bytearray": bytearray}
_FROZEN = {"tuple": tuple, "frozenset": frozenset}


def build(root: Any, containers: list[tuple[str, list[Any]]]) -> Any:
    if not isinstance(root, dict):
        return root
    try:
        return _Builder(containers).read(root)
    except (TypeError, ValueError) as error:
        raise TraceError(f"the value has no plain form: {error}") from None


class _Builder:
    def __init__(self, containers: list[tuple[str, list[Any]]]) -> None:
        self.containers = containers
        # Every cycle passes through a mutable container, so those start empty.
        self.built: dict[int, Any] = {
            number: _MUTABLE[kind]()
            for number, (kind, _) in enumerate(containers)
            if kind in _MUTABLE
        }
        mutable = list(self.built)
        self.freeze()
        for number in mutable:
            self.fill(number)

    def read(self, datum: dict[str, Any]) -> Any:
        ((tag, content),) = datum.items()
        return self.built[content] if tag == "container" else _SCALARS[tag](content)

    def content(self, number: int) -> list[Any]:
        return [self.read(it) if type(it) is dict else it for it in self.containers[number][1]]

    def freeze(self) -> None:
        """Builds each tuple and frozenset after those inside it."""
        depths = dict.fromkeys(self.built, 0)
        pending, entered = list(range(len(self.containers))), set()
        while pending:
            number = pending.pop()
            if number in depths:
                continue
            kind, data = self.containers[number]
            inner = [it["container"] for it in data if type(it) is dict and "container" in it]
            if lacking := [each for each in inner if each not in depths]:
                if number in entered:
                    raise ValueError("a tuple holds itself")
                entered.add(number)
                pending += [number, *lacking]
                continue
            depths[number] = 1 + max(map(depths.__getitem__, inner), default=0)
            if depths[number] > MAX_TUPLE_DEPTH:
                raise ValueError(f"its tuples are nested over {MAX_TUPLE_DEPTH:,} deep")
            self.built[number] = _whole(_FROZEN[kind](self.content(number)), len(data))

    def fill(self, number: int) -> None:
        target, content = self.built[number], self.content(number)
        if isinstance(target, dict):
            target.update(zip(content[::2], content[1::2], strict=True))
            _whole(target, len(content) // 2)
        elif isinstance(target, set):
            target.update(content)
            _whole(target, len(content))
        else:
            target.extend(content[0] if isinstance(target, bytearray) else content)


def _whole(container: Any, length: int) -> Any:
    """Keys of a subclass with its own `__eq__` may be equal as plain data."""
    if len(container) != length:
        raise ValueError("two of its keys would be equal")
    return container
