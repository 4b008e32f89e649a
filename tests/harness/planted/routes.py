"""The ways in which a text that holds a secret gets into a trace."""

import json

from harness.planted.invented import Secret
from harness.planted.plant import Plant

# The recorder logs a bytearray in blocks of this size.
BLOCK = 64
# It makes a text long enough to be logged in pieces.
FILLER = "nothing to see here\n" * 30


def after_a_piece(plant, text):
    """A place inside the secret if it is long, which leaves one piece whole for the control."""
    piece = next(piece for piece in plant.secrets[0] if piece in text)
    # Another block may end inside a neighbour, or a later secret.
    plant.readable.clear()
    del plant.secrets[1:]
    return text.index(piece) + len(piece) + plant.pick(0, 1, 3)


def in_a_message(plant, text):
    start = plant.pick("cannot use", "could not parse this:", "bad input ->")
    return start + ("\n" if "\n" in text else " ") + text


def value(plant, text):
    plant.run(f"text = {plant.give(text)}")


def as_bytes(plant, text):
    plant.run(f"data = {plant.give(text)}.encode()")


def in_a_container(plant, text):
    form = plant.pick("[1, {}]", "({},)", "{{{}}}", "{{{}: 1}}", "{{'rows': [deque([{}])]}}")
    plant.run(f"found = {form.format(plant.give(text))}")


def passed_and_returned(plant, text):
    plant.run(f"(lambda text: text)({plant.give(text)})")


def in_a_long_text(plant, text):
    page = f"{FILLER}{text}\n{FILLER}"
    plant.run(f"page = {plant.give(page)}{plant.pick('', '.encode()')}")


def in_a_growing_text(plant, text):
    cut = after_a_piece(plant, text)
    # A text that needs wider characters is logged anew, and the old one is then a mere slice.
    start = FILLER if text.isascii() else "ж" + FILLER
    plant.run(f"page = {plant.give(start)}")
    plant.run(f"page += {plant.give(text[:cut])}")
    plant.run(f"page += {plant.give(text[cut:])}")


def in_a_bytearray(plant, text):
    padding = "\n" * (-len(text[: after_a_piece(plant, text)].encode()) % BLOCK)
    plant.run(f"packet = bytearray({plant.give(padding + text)}, 'utf-8')")


def printed(plant, text):
    form = plant.pick("print({})", "print({}, file=sys.stderr)", "logging.warning('%s', {})")
    plant.run(form.format(plant.give(in_a_message(plant, text))))


def printed_in_pieces(plant, text):
    cut = after_a_piece(plant, text)
    plant.run(f"sys.stdout.write({plant.give(text[:cut])})")
    plant.run(f"print({plant.give(text[cut:])})")


def as_an_argument(plant, text):
    plant.arguments += ["--with", text]


def in_a_caught_exception(plant, text):
    plant.run(f"""
        try:
            raise {plant.pick("ValueError", "OSError")}({plant.give(in_a_message(plant, text))})
        except Exception as error:
            pass
    """)


def in_the_uncaught_exception(plant, text):
    # A group's traceback puts a margin before each line, which no syntax survives.
    message = repr(text) if "\n" in text else text
    plant.run(f"failures.append(ValueError({plant.give(message)}))")


def in_the_source(plant, text):
    plant.run(f"text = {plant.pick(repr(text), json.dumps(text, ensure_ascii=False))}")


def in_source_that_never_runs(plant, text):
    plant.run(f"def unused():\n    return {text!r}")


ROUTES = [
    value,
    as_bytes,
    in_a_container,
    passed_and_returned,
    in_a_long_text,
    in_a_growing_text,
    in_a_bytearray,
    printed,
    printed_in_pieces,
    as_an_argument,
    in_a_caught_exception,
    in_the_uncaught_exception,
    in_the_source,
    in_source_that_never_runs,
]
WRAPPINGS = {
    "inside JSON": lambda text: json.dumps({"level": "error", "input": text}),
    "inside a repr": lambda text: f"Request(body={text!r})",
    "inside a repr of bytes": lambda text: repr(text.encode()),
}


def send(plant: Plant, text: str) -> None:
    route = plant.pick(*ROUTES)
    plant.traits.append(route.__name__.replace("_", " "))
    route(plant, text)


def copy(plant: Plant, secret: Secret) -> None:
    """Has the program hold the secret once more, before or after, with nothing to give it away."""
    forms = {
        "copied": "other = {}",
        "copied into a list": "others = ['app', {}]",
        "copied into output": "print('tried', {}, 'in vain')",
        "copied into a message": "error = RuntimeError('refused (' + {} + ') twice')",
    }
    line = forms[plant.trait(*forms)].format(plant.give(secret.text))
    plant.lines.insert(plant.pick(0, len(plant.lines)), line)


def spell_out(plant: Plant, text: str, secret: Secret) -> None:
    is_copied = secret.text in text and not secret.is_prose and plant.chance(0.25)
    if plant.chance(0.2):
        text = WRAPPINGS[plant.trait(*WRAPPINGS)](text)
    send(plant, text)
    if is_copied:
        copy(plant, secret)
