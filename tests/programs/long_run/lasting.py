"""Holds values of many kinds from its start, and changes some of them for as long as it runs."""

import collections
import dataclasses
import decimal
import random
import sys

BANNER = "welcome " * 100


@dataclasses.dataclass
class Account:
    name: str
    balance: float = 0.0
    friend: object = None


def tickets(prefix):
    issued = []
    while True:
        issued[:] = [*issued[-2:], prefix]
        yield len(issued)


def deposit(account, amount):
    account.balance += amount
    if amount < 0.01:
        raise ValueError(amount)
    return account.balance


def serve(rounds, settings):
    generator = random.Random(1)
    ann = Account("ann")
    ann.friend = Account("bob", friend=ann)
    recent = collections.deque(maxlen=5)
    queue = tickets("t" * 300)
    journal = "j" * 300
    constant = (1, "two", [3], frozenset({4}), decimal.Decimal("5.5"), bytearray(b"6" * 70))
    for number, pair in enumerate(zip(range(rounds), range(rounds))):
        try:
            recent.append(deposit(ann, generator.random()))
        except ValueError:
            settings["failures"] += 1
        noise = generator.randbytes(100)
        if number % 50 == 0:
            journal += "x"
            print(number, next(queue))
    return len(constant)


serve(int(sys.argv[1]), {"name": BANNER, "failures": 0})
