"""Pairs each text of a recording with what stands in its place in the redacted trace.

It reads the bytes, as docs/format.md gives them, since ttd shows no text that it would redact.
"""

import re
import struct
from collections.abc import Iterator
from typing import Any, NamedTuple

import msgpack
import zstandard

# The tags of the tokens and values that have so many numbers.
TAGS_BY_NUMBERS = {
    0: [11, 14, 15, 24, 25, 28, 29, 30, 31, 32, 64, 65, 66, 67, *range(128, 256)],
    1: [0, 3, 4, 5, 6, 10, 12, 13, 16, 26, 27, 68, 70, 71, 72, 75, 76],
    2: [8, 17, 19, 20, 73, 74],
    3: [1, 2, 7],
    4: [9, 18, 21, 22, 23],
}
LAST_STEP, FIRST_VALUE, FLOAT = 6, 64, 69
# A `str`, a `bytes`, a value known by its `repr`, and an object known by its type's name.
TEXT_VALUES = {71, 72, 74, 75}
OUTPUT = {26, 27}
NUMBER = re.compile(rb"[\x80-\xff]*[\x00-\x7f]")
TOKEN = re.compile(
    b"|".join(
        b"[%s](?:%s){%d}" % (re.escape(bytes(tags)), NUMBER.pattern, count)
        for count, tags in TAGS_BY_NUMBERS.items()
    )
    + b"|%c.{8}" % FLOAT,
    re.DOTALL,
)
CODE_ID, CODE_FILE, CODE_SOURCE, CODE_NAME = 0, 1, 2, 4
NO_TEXT = b"<no text>"


class Step(NamedTuple):
    process: int
    number: int


class Pair(NamedTuple):
    part: str
    before: bytes
    after: bytes
    place: Step | str
    follows: bytes = b""
    """The text just before it in the same object or call, such as its key."""


def number_at(data: bytes, start: int) -> tuple[int, int]:
    """A varint, and where it ends."""
    digits = NUMBER.match(data, start)[0]
    return sum((byte & 127) << 7 * rank for rank, byte in enumerate(digits)), start + len(digits)


class Trace:
    """A file that has an index."""

    def __init__(self, file: bytes) -> None:
        self.file = file
        self.entries: dict[str, list[Any]] = {}
        for entry in self.unpack(struct.unpack_from("<Q", file, len(file) - 16)):
            ((kind, content),) = entry.items()
            self.entries.setdefault(kind, []).append(content)

    def read(self, block) -> bytes:
        stored, raw = struct.unpack_from("<II", self.file, block[0] + 5)
        return zstandard.decompress(self.file[block[0] + 32 : block[0] + 32 + stored], raw)

    def unpack(self, block) -> Any:
        return msgpack.unpackb(self.read(block), strict_map_key=False)

    def codes(self) -> list[Any]:
        batches = (self.unpack(block) for _, block in self.entries.get("Codes", []))
        return sorted((code for batch in batches for code in batch), key=lambda it: it[CODE_ID])

    def source_lines(self, digest) -> list[bytes]:
        block = next(block for own, block in self.entries["Source"] if own == bytes(digest))
        return self.read(block).split(b"\n")

    def by_process(self, kind: str) -> list[Any]:
        return sorted(self.entries.get(kind, []), key=lambda entry: entry[0])

    def tokens_and_texts(self, chunk) -> tuple[list[bytes], list[bytes]]:
        events, table = self.read(chunk[2]), self.read(chunk[3])
        tokens, texts, end = TOKEN.findall(events), [], 0
        if sum(map(len, tokens)) != len(events):
            raise ValueError("the format has a token that TAGS_BY_NUMBERS lacks")
        while end < len(table):
            length, start = number_at(table, end + 1)
            end = start + length
            texts.append(table[start:end])
        return tokens, texts


def strings(before: Any, after: Any) -> Iterator[tuple[bytes, bytes]]:
    """Those at the same places in two MessagePack values."""
    if isinstance(before, str):
        yield before.encode(), after.encode()
    elif isinstance(before, dict):
        yield from strings(list(before.values()), list(after.values()))
    elif isinstance(before, list):
        for pair in zip(before, after, strict=True):
            yield from strings(*pair)


def in_codes(recording: Trace, redacted: Trace) -> Iterator[Pair]:
    files = set()
    for code, new in zip(recording.codes(), redacted.codes(), strict=True):
        file = code[CODE_FILE]
        for pair in strings(code, new):
            yield Pair("names and constants", *pair, f"{file}, in {code[CODE_NAME]}")
        if code[CODE_SOURCE] and file not in files:
            files.add(file)
            both = (
                recording.source_lines(code[CODE_SOURCE]),
                redacted.source_lines(new[CODE_SOURCE]),
            )
            for number, pair in enumerate(zip(*both, strict=True), 1):
                yield Pair("source lines", *pair, f"{file}:{number}")


def text_of(token: bytes, texts: list[bytes]) -> bytes:
    if token[0] not in TEXT_VALUES:
        return NO_TEXT
    # A `repr` comes after its type's name.
    return texts[number_at(NUMBER.findall(token, 1)[-1], 0)[0]]


def in_chunk(recording: Trace, redacted: Trace, chunk, new_chunk) -> Iterator[Pair]:
    tokens, texts = recording.tokens_and_texts(chunk)
    new_tokens, new_texts = redacted.tokens_and_texts(new_chunk)
    process, step = chunk[0], chunk[1][0]
    owner, previous, seen = None, None, set()
    for token, new in zip(tokens, new_tokens, strict=True):
        tag = token[0]
        if tag < FIRST_VALUE:
            if tag != new[0]:
                raise ValueError(f"the two files part at step {step} of process {process}")
            owner, step = tag, step + (tag <= LAST_STEP)
        elif tag in TEXT_VALUES and (token, new) not in seen:
            seen.add((token, new))
            part = "output" if owner in OUTPUT else "values"
            follows = text_of(previous, texts) if previous[0] in TEXT_VALUES else b""
            place = Step(process, max(step - 1, 0))
            yield Pair(part, text_of(token, texts), text_of(new, new_texts), place, follows)
        previous = token


def pairs(recording_file: bytes, redacted_file: bytes) -> Iterator[Pair]:
    """In the order of the run. A pair may come more than once."""
    recording, redacted = Trace(recording_file), Trace(redacted_file)
    for chunks in zip(recording.by_process("Chunk"), redacted.by_process("Chunk"), strict=True):
        yield from in_chunk(recording, redacted, *chunks)
    yield from in_codes(recording, redacted)
    for kind in ("Process", "Fault", "Fatal"):
        for pair in strings(recording.by_process(kind), redacted.by_process(kind)):
            yield Pair("the index", *pair, f"a {kind} entry")
