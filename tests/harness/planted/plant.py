"""One function of a generated program, and what a trace must and must not show of it."""

import itertools
import random
import textwrap
from dataclasses import dataclass

LABEL = "<redacted>"
"""Stands for any label in an expected answer."""

PARTS = [
    """amber brave brisk calm clever crimson dusty eager early faint fancy gentle golden happy
    hollow humble jolly lively lucky mellow merry misty narrow noble polite proud purple quiet
    rapid rusty silent silver sleepy smooth steady stormy sunny tender velvet young""",
    """autumn beach bridge canyon castle cliff coast creek desert field forest garden glacier
    harbour island jungle lagoon marsh meadow morning mountain night ocean orchard prairie river
    spring street summer sunset swamp temple tower tundra valley village water window winter
    woods""",
    """badger beaver camel cobra crane dolphin donkey dragon eagle falcon ferret goose heron horse
    koala lemur lizard llama monkey moose mouse otter panda parrot pigeon rabbit raven robin salmon
    shark sheep snail spider squid tiger turtle walrus weasel whale zebra""",
]
WORDS = list(map("".join, itertools.product(*map(str.split, PARTS))))
random.Random(0).shuffle(WORDS)
WORDS_PER_PLANT = 16


@dataclass(frozen=True)
class Answer:
    """What `p` prints for an expression at the end of the run."""

    expression: str
    true: str
    redacted: str


class Plant:
    def __init__(self, seed: int, number: int, kind: str) -> None:
        # It draws alone, so it is the same whichever other plants are in the program.
        self.random = random.Random(f"{seed} {number}")
        self.number, self.kind = number, kind
        self.words = WORDS[number * WORDS_PER_PLANT : (number + 1) * WORDS_PER_PLANT]
        self.traits: list[str] = []
        """The choices that shaped it, for a report."""

        self.lines: list[str] = []
        self.given: list[str] = []
        self.arguments: list[str] = []
        self.environment: dict[str, str] = {}
        self.typed = ""
        self.modules: dict[str, str] = {}

        self.secrets: list[list[str]] = []
        """The pieces of each. None of them may be in the trace's bytes."""
        self.readable: list[str] = []
        """Each must be in the trace's bytes."""
        self.answers: list[Answer] = []

    def pick(self, *choices):
        return self.random.choice(choices)

    def chance(self, share: float = 0.5) -> bool:
        return self.random.random() < share

    def trait(self, *names: str) -> str:
        self.traits.append(self.pick(*names))
        return self.traits[-1]

    def word(self) -> str:
        """Lower-case letters that do not look random, and that no other plant has."""
        return self.words.pop()

    def neighbour(self) -> str:
        """A host's name, which must stay readable."""
        self.readable.append(f"{self.word()}.example")
        return self.readable[-1]

    def characters(self, alphabet: str, count: int) -> str:
        return "".join(self.random.choices(alphabet, k=count))

    def give(self, text: str) -> str:
        """An expression for a text, which leaves no copy of it in the source or in a frame."""
        self.given.append(text)
        return f"library.given({self.number}, {len(self.given) - 1})"

    def run(self, code: str) -> None:
        self.lines += textwrap.dedent(code).strip("\n").split("\n")

    def expect(self, expression: str, true: object, redacted: object = None, path: str = ""):
        """Keeps a value until the run ends, where `path` from it must read as `redacted`.

        By default it must read as it is.
        """
        place = f"kept[{self.number}, {len(self.answers)}]"
        self.run(f"{place} = {expression}")
        self.answers.append(Answer(place + path, repr(true), repr(redacted or true)))

    def __str__(self) -> str:
        inputs = {
            "given": self.given,
            "arguments": self.arguments,
            "environment": self.environment,
            "typed": self.typed,
        }
        shown = [f"# {name}: {value!r}" for name, value in inputs.items() if value]
        return "\n".join([*self.lines, *shown])
