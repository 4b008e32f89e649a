"""Tokens in the shapes that vendors issue, in texts that have no secret-like name."""

import base64
import json
import string

from harness.planted.invented import ALNUM, HEX, UPPER, URL_SAFE, Secret, jumble, pieces_of, planted

DIGITS = string.digits
BASE32 = string.ascii_uppercase + "234567"
# A shape's parts: a text, a list of texts to choose from, or an alphabet and a count.
SHAPES = {
    "aws": [[["AKIA", "ASIA"], (BASE32, 16)], ["ABSK", (ALNUM, 128)]],
    "digitalocean": [[["dop", "doo", "dor"], "_v1_", (HEX, 64)]],
    "github": [
        ["gh", list("pousr"), "_", (ALNUM, 36)],
        ["github_pat_", "11", (UPPER, 20), "_", (ALNUM, 59)],
    ],
    "gitlab": [
        ["gl", ["pat", "dt", "rt", "ft", "soat"], "-", (URL_SAFE, 20)],
        ["glptt-", (HEX, 40)],
        ["gloas-", (HEX, 64)],
        ["glagent-", (URL_SAFE, 50)],
    ],
    "google": [
        ["AIza", "Sy", (URL_SAFE, 33)],
        ["GOCSPX-", (URL_SAFE, 28)],
        ["ya29.", ["a0", "c."], (URL_SAFE, 140)],
    ],
    "hugging_face": [["hf_", (string.ascii_letters, 34)]],
    "npm": [["npm_", (ALNUM, 36)]],
    "openai": [
        ["sk-", (ALNUM, 20), "T3Blbk", "FJ", (ALNUM, 20)],
        ["sk-", ["proj-", "svcacct-", "admin-"], (URL_SAFE, 74), "T3Blbk", "FJ", (URL_SAFE, 74)],
    ],
    "pypi": [["pypi-", ["AgEIcHlwaS5vcmc", "AgENdGVzdC5weXBpLm9yZw"], (URL_SAFE, 150)]],
    "sendgrid": [["SG.", (URL_SAFE, 22), ".", (URL_SAFE, 43)]],
    "slack": [
        ["xox", "b-", (DIGITS, 13), "-", (DIGITS, 13), "-", (ALNUM, 24)],
        ["xox", "p-", (DIGITS, 13), "-", (DIGITS, 13), "-", (DIGITS, 13), "-", (HEX, 32)],
        ["xapp-", "1-A", (UPPER, 10), "-", (DIGITS, 13), "-", (HEX, 64)],
        ["https://hooks.slack.com/", "services/T", (UPPER, 8), "/B", (UPPER, 10), "/", (ALNUM, 24)],
    ],
    "stripe": [
        [["sk", "rk"], "_", ["live", "test", "prod"], "_", (ALNUM, 24)],
        [["sk", "rk"], "_", ["live", "test"], "_51", (ALNUM, 97)],
        ["whsec_", (ALNUM, 32)],
    ],
    "vault": [["hv", ["s.", "b."], (URL_SAFE, 140)], ["hvs.", (ALNUM, 24)]],
}
# A shorter part only says whose token it is.
SHORTEST_SECRET_PART = 16


def in_passing(plant, secret):
    sentence = plant.pick(
        "{0}",
        "{0}",
        "using {0} for {1}",
        "{1} refused ({0}).",
        '{{"note": "{0}", "host": "{1}"}}',
        "7,{0},{1}",
        "{1}\n{0}\n",
    )
    return sentence.format(secret.text, "{1}" in sentence and plant.neighbour()), secret


def vendor(plant, name):
    text, pieces = "", []
    for part in plant.pick(*SHAPES[name]):
        match part:
            case str():
                text += part
            case list():
                text += plant.pick(*part)
            case alphabet, count:
                text += (run := jumble(plant, alphabet, count))
                pieces += pieces_of(run) if count >= SHORTEST_SECRET_PART else []
    return in_passing(plant, planted(plant, Secret(text, pieces)))


def json_web_token(plant):
    claims = [{"alg": "HS256", "typ": "JWT"}, {"sub": plant.word(), "exp": 1900000000}]
    parts = [*(json.dumps(part).encode() for part in claims), plant.random.randbytes(32)]
    parts = [base64.urlsafe_b64encode(part).decode().rstrip("=") for part in parts]
    return in_passing(plant, planted(plant, Secret(".".join(parts), pieces_of(parts[-1]))))
