"""Work for redaction. The arguments are a function's name and a size. Every secret is invented."""

import hashlib
import os
import sys


def digest(number):
    return hashlib.sha1(b"%d" % number).hexdigest()


def orders(size):
    for n in range(size):
        order = {"path": f"/orders/{n}", "note": f"parcel {n} leaves on day {n % 365}"}
        assert order


def orders_and_one_secret(size):
    password = digest(0)
    orders(size)
    return password


def secret_in_every_text(size):
    password = digest(0)
    for n in range(size):
        line = f"attempt {n} with {password} failed"
        assert line


def word_in_every_text(size):
    password = "postgres"
    for n in range(size):
        line = f"{password}ql_{n},{password},my{password}"
        assert line


def many_secrets(size):
    for n in range(size):
        api_key = digest(n)
        line = f"request {n} by {api_key}"
        assert line


def many_similar_secrets(size):
    start = digest(0)
    for n in range(size):
        password = f"{start}{n}{start}"
        line = f"{start}{n}-{start}"
        assert line != password


def many_words_as_secrets(size):
    letters = str.maketrans("0123456789", "aeioulmnrs")
    for n in range(size):
        password = "garden" + str(n).translate(letters)
        line = f"app,{password},{password}_host"
        assert line


def many_spelled_secrets(size):
    for n in range(size):
        text = f"[db]\npassword = {digest(n)}\nurl = amqp://app:{digest(-n)}@host{n}/\n"
        assert text


def many_near_misses(size):
    for n in range(size):
        text = f"password_file={n} token {n}: sk-{n} https://host:{n}/@ann <secret_name> AKIA{n}"
        errors = {"password": [f"Attempt {n} is too short."], "authorization_status": text}
        assert errors


def many_environments(size):
    for n in range(size):
        variables = dict(os.environ, ATTEMPT=str(n))
        assert variables


def long_text(size):
    password = digest(0)
    page = "".join(map("row {} of the report\n".format, range(size))) + password
    assert page


def long_line_of_secrets(size):
    page = "&".join(map("api_key={}".format, map(digest, range(size))))
    assert page


def long_near_misses(size):
    """Each opens something that never closes, or is a secret-like name with no value."""
    starts = ["password", "password ", "password=", 'password="\\', "<password ", "<password>"]
    starts += ["://a:", "a:b@", "--password --", "eyJ", "sk-", "\\", "'", "Basic ", "AAAA"]
    for start in [*starts, "-----BEGIN " + "PRIVATE KEY-----", 'name="password"\r\n']:
        page = start * size
        assert page


def long_secret(size):
    secret = hashlib.shake_128().hexdigest(size)
    pages = [f"<{secret}>", secret[:-1] * 2]
    assert pages


def repetitive_secret(size):
    password = "a1" * (size // 100) + "b"
    page = "a1" * size
    assert page != password


def growing_text(size):
    page = ""
    for n in range(size):
        api_key = digest(n)
        page += f"request {n} by {api_key}\n"


def output_by_letters(size):
    password = digest(0)
    for letter in f"sent {password} " * (size // 46):
        sys.stdout.write(letter)


def wide_container(size):
    credentials = {}
    for n in range(size):
        credentials[f"user{n}"] = {"key": digest(n), "zone": "Europe/Berlin"}


def deep_container(size):
    credentials = None
    for n in range(size):
        credentials = [credentials, f"level {n}"]


def large_source(size):
    path = os.path.abspath(f"settings_{size}.py")
    source = "".join(map("connect(password={!r})\n".format, map(digest, range(size))))
    with open(path, "w") as file:
        file.write(source)
    exec(compile(source, path, "exec"), {"connect": dict})


globals()[sys.argv[1]](int(sys.argv[2]))
