"""Other forms of a secret that the program is seen to hold."""

import base64
import json
from urllib.parse import quote, quote_plus

from harness.planted import routes
from harness.planted.invented import ANYTHING, PUNCTUATION, named, password, pieces_of


def known(plant, allowed):
    name, secret = named(plant, "snake", allowed)
    return secret, f"{name} = {plant.give(secret.text)}"


def in_base64(plant):
    secret, line = known(plant, PUNCTUATION)
    before = plant.pick("", "ann:", "user:", "\0app\0", "ann@example.com:", "v1|ab|")
    after = plant.pick("", "", "\n", ":x", "|and more of it")
    encoders = {"standard": base64.b64encode, "for URLs": base64.urlsafe_b64encode}
    text = encoders[plant.trait(*encoders)]((before + secret.text + after).encode()).decode()
    # The characters that depend on the secret alone.
    start, end = -(-len(before) * 4 // 3), len((before + secret.text).encode()) * 4 // 3
    plant.traits.append(f"at offset {len(before) % 3}")
    # A word shares its start with others, so only the whole of it is telling.
    whole = text[start:end]
    plant.secrets[:] = [pieces_of(whole) if secret.is_random else [whole]]
    text = plant.pick("{}", "{}", "AUTH PLAIN {}", '{{"blob": "{}"}}').format(
        plant.pick(text, text.rstrip("="))
    )
    routes.send(plant, text)
    plant.lines.insert(plant.pick(0, len(plant.lines)), line)


def escaped(plant):
    secret, line = known(plant, ANYTHING.replace(" ", ""))
    forms = {
        "repr": repr,
        "repr of bytes": lambda text: repr(text.encode()),
        "JSON": json.dumps,
        "quoted": quote,
        "quoted wholly": quote_plus,
    }
    routes.send(plant, f"got {forms[plant.trait(*forms)](secret.text)} instead")
    plant.lines.insert(plant.pick(0, len(plant.lines)), line)


def basic_header_decoded(plant):
    secret = password(plant, PUNCTUATION)
    both = f"{plant.pick('ann', 'bob@example.com', 'jo')}:{secret.text}"
    encoded = base64.b64encode(both.encode()).decode()
    # Its start is the user's name, which other plants have too.
    plant.secrets.append([encoded[-24:]])
    header = f"{plant.pick('Basic', 'Basic', 'basic')} {encoded}"
    forms = {
        "in a dict": ("headers = {{'Authorization': {}}}", header),
        "in WSGI": ("request = {{'HTTP_AUTHORIZATION': {}}}", header),
        "in ASGI": ("headers = [(b'authorization', {}.encode())]", header),
        "in a text": ("data = {}", f"GET / HTTP/1.1\r\nAuthorization: {header}\r\n\r\n"),
    }
    form, text = forms[plant.trait(*forms)]
    plant.run(form.format(plant.give(text)))
    decoded = plant.pick("both = {}", "both = {}.encode()", "user, given = {}.split(':', 1)")
    plant.run(decoded.format(plant.give(both)))


def url_password_decoded(plant):
    secret = password(plant, PUNCTUATION)
    address = f"amqp://app:{quote(secret.text, safe='')}@{plant.neighbour()}/"
    plant.run(f"address = {plant.give(address)}")
    routes.copy(plant, secret)


ALL = [in_base64, escaped, basic_header_decoded, url_password_decoded]
