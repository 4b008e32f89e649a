"""Invented secrets, and the names that they go by."""

import string
from dataclasses import dataclass

from harness.planted.plant import Plant

ALNUM = string.ascii_letters + string.digits
UPPER = string.ascii_uppercase + string.digits
HEX = "0123456789abcdef"
URL_SAFE = ALNUM + "-_"
BASE64 = ALNUM + "+/"
PUNCTUATION = "!#$%&()*+,-./:;<>?@[]^_{|}~"
ANYTHING = PUNCTUATION + " \"'\\="
# No chance match is that long, even in hexadecimal.
PIECE = 12

PASSWORD_NAMES = [
    "password",
    "password",
    "passwd",
    "passphrase",
    "db password",
    "root password",
    "smtp password",
    "new password",
]
KEY_NAMES = [
    "api key",
    "secret",
    "secret key",
    "client secret",
    "webhook secret",
    "signing key",
    "access token",
    "auth token",
    "refresh token",
    "aws secret access key",
]
CASES = {
    "snake": "_".join,
    "upper": lambda words: "_".join(words).upper(),
    "camel": lambda words: words[0] + "".join(map(str.title, words[1:])),
    "pascal": lambda words: "".join(map(str.title, words)),
    "kebab": "-".join,
    "dotted": ".".join,
}
IDENTIFIERS = "snake upper camel"


@dataclass(frozen=True)
class Secret:
    text: str
    pieces: list[str]
    """Its telling parts, so that a secret that is only half removed is found."""
    is_random: bool = True
    is_prose: bool = False
    """It could as well be a message, so its copies may stay."""


def pieces_of(text: str) -> list[str]:
    starts = [*range(0, len(text) - PIECE, PIECE), max(0, len(text) - PIECE)]
    return [text[start : start + PIECE] for start in starts]


def planted(plant: Plant, secret: Secret) -> Secret:
    plant.secrets.append(list(secret.pieces))
    return secret


def jumble(plant: Plant, alphabet: str, count: int) -> str:
    """Random characters, with a digit and a letter of each case that the alphabet has."""
    groups = [string.digits, string.ascii_lowercase, string.ascii_uppercase]
    needed = [set(group) for group in groups if set(group) & set(alphabet)]
    while True:
        text = plant.characters(alphabet, count)
        if all(group & set(text) for group in needed):
            return text


def token(plant: Plant, alphabet: str, count: int, start: str = "") -> Secret:
    body = jumble(plant, alphabet, count)
    return planted(plant, Secret(start + body, pieces_of(body)))


def key(plant: Plant, allowed: str = "") -> Secret:
    """As a machine makes them. It has no punctuation but dashes and what is `allowed`."""
    styles = ["letters and digits", "hexadecimal", "uuid"]
    match plant.trait(*styles, *["base64"] * (set("+/") <= set(allowed))):
        case "letters and digits":
            return token(plant, ALNUM, plant.pick(20, 24, 32, 48))
        case "hexadecimal":
            return token(plant, HEX, plant.pick(32, 40, 64))
        case "uuid":
            text = "-".join(jumble(plant, HEX, count) for count in (8, 4, 4, 4, 12))
            return planted(plant, Secret(text, pieces_of(text)))
        case _:
            runs = [jumble(plant, ALNUM, count) for count in (14, 13, 14)]
            text = "{}/{}+{}".format(*runs) + "=" * ("=" in allowed)
            return planted(plant, Secret(text, runs))


def password(plant: Plant, allowed: str = "") -> Secret:
    """As people and their password managers make them."""
    marks = allowed.replace(" ", "").replace("=", "")
    styles = ["random", "word", "word and digits", "accented"]
    styles += ["punctuated"] * 3 * bool(marks) + ["phrase"] * (" " in allowed)
    match plant.trait(*styles):
        case "random":
            return token(plant, ALNUM, plant.pick(14, 16, 20, 32))
        case "word":
            word = plant.word()
            return planted(plant, Secret(word, [word], is_random=False))
        case "word and digits":
            word = plant.word().title()
            text = f"{word}{plant.random.randrange(1, 2030)}" + "!" * ("!" in marks)
            return planted(plant, Secret(text, [word], is_random=False))
        case "accented":
            words = [plant.word(), plant.word()]
            text = plant.pick("é", "ß", "ñ", "ж").join(words) + "7"
            return planted(plant, Secret(text, words, is_random=False))
        case "phrase":
            words = [plant.word(), plant.word()]
            text = plant.pick(" ", " and ", " 4 ").join(words)
            return planted(plant, Secret(text, words, is_random=False, is_prose=True))
        case _:
            runs = [jumble(plant, ALNUM, 8) for _ in range(plant.pick(2, 3))]
            text = plant.pick("", "", "ab" + plant.pick(*marks)) + runs[0]
            text += "".join(plant.pick(*marks) + run for run in runs[1:])
            return planted(plant, Secret(text, runs))


def spelled(plant: Plant, names: list[str], cases: str) -> str:
    return CASES[plant.pick(*cases.split())](plant.pick(*names).split())


def named(plant: Plant, cases: str, allowed: str = "") -> tuple[str, Secret]:
    """A secret-like name in one of these cases, and a secret that suits it."""
    if plant.chance(0.7):
        return spelled(plant, PASSWORD_NAMES, cases), password(plant, allowed)
    return spelled(plant, KEY_NAMES, cases), key(plant, allowed)
