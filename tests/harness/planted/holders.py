"""Secrets that only their place in the program gives away."""

from harness.planted import routes
from harness.planted.invented import (
    ALNUM,
    ANYTHING,
    IDENTIFIERS,
    PUNCTUATION,
    key,
    named,
    password,
    token,
)


def held(plant, secret, forms, is_sought=True, **fields):
    """Runs one of `forms`, with the secret for `{value}` and a neighbour for `{host}`."""
    form = forms[plant.trait(*forms)]
    is_sought = secret.is_random or (is_sought and not secret.is_prose)
    if is_sought and plant.chance(0.2):
        plant.traits.append("a literal")
        value = repr(secret.text)
    else:
        value = plant.give(secret.text)
    host = "{host}" in form and plant.give(plant.neighbour())
    plant.run(form.format(value=value, host=host, **fields))
    if is_sought and plant.chance():
        routes.copy(plant, secret)


def variable(plant):
    name, secret = named(plant, IDENTIFIERS, ANYTHING)
    forms = {
        "local": "{name} = {value}",
        "bytes": "{name} = {value}.encode()",
        "parameter": "(lambda host, {name}: None)({host}, {value})",
        "keyword": "(lambda **options: None)(host={host}, {name}={value})",
        "cell": "{name} = {value}\nlater = lambda: {name}",
        "global": "globals()['{name}'] = {value}\nglobals()['{name}'] = None",
    }
    held(plant, secret, forms, name=name)


def attribute(plant):
    name, secret = named(plant, "snake camel", ANYTHING)
    filled = "\nfound = Client()\nfound.host = {host}\nfound.{name} = {value}"
    forms = {
        "instance": "class Client: pass" + filled,
        "slot": "class Client: __slots__ = 'host', '{name}'" + filled,
        "class": "class Settings:\n    host = {host}\n    {name} = {value}",
        "private": "found = SimpleNamespace(host={host}, _{name}={value})",
        "dataclass": "found = make_dataclass('Login', ['host', '{name}'])({host}, {value})",
    }
    held(plant, secret, forms, name=name)


def entry(plant):
    name, secret = named(plant, "snake upper camel pascal kebab dotted", ANYTHING)
    forms = {
        "dict": "found = {{'host': {host}, '{name}': {value}}}",
        "stored later": "found = {{'host': {host}}}\nfound['{name}'] = {value}",
        "nested": "found = [{{'default': {{'host': {host}, '{name}': {value}}}}}]",
        "bytes": "found = {{b'{name}': {value}.encode(), b'host': {host}}}",
        "ordered": "found = OrderedDict([('host', {host}), ('{name}', {value})])",
    }
    held(plant, secret, forms, name=name)


def vendors_entry(plant):
    name = plant.pick("STRIPE_KEY", "MAILGUN_KEY", "GITHUB_TOKEN", "Ocp-Apim-Subscription-Key")
    held(plant, key(plant), {"dict": "found = {{'HOST': {host}, '{name}': {value}}}"}, name=name)


def in_a_container(plant):
    name, secret = named(plant, "snake", ANYTHING)
    forms = {
        "list": "{name}s = [{value}]",
        "by user": "{name}s = {{'ann': {value}}}",
        "parsed form": "found = {{'{name}': [{value}], 'host': [{host}]}}",
        "auth": "auth = ('ann', {value})",
    }
    held(plant, secret, forms, is_sought=False, name=name)


def named_tuple(plant):
    name, secret = named(plant, "snake camel", ANYTHING)
    typed = "class Login(NamedTuple):\n    host: str\n    {name}: str\n"
    forms = {
        "collections": "found = namedtuple('Login', 'host {name}')({host}, {value})",
        "typing": typed + "found = Login({host}, {value})",
        "replaced": typed + "found = [Login({host}, '')._replace({name}={value})]",
        "subclass": "class Login(namedtuple('Base', '{name} host')): pass\n"
        "found = Login({value}, {host})",
    }
    held(plant, secret, forms, name=name)


def librarys_named_tuple(plant):
    forms = {"address": "found = library.Address('postgresql', 'app', {value}, {host})"}
    held(plant, password(plant, ANYTHING), forms)


def enum_member(plant):
    # An enum keeps copies of its values, which for a phrase may stay.
    name, secret = named(plant, "upper", PUNCTUATION)
    body = "\n    HOST = {host}\n    {name} = {value}\nfound = Setting.{name}"
    forms = {
        "class": "class Setting(enum.Enum):" + body,
        "of strings": "class Setting(enum.StrEnum):" + body,
        "functional": "found = enum.Enum('Setting', {{'{name}': {value}}}).{name}",
    }
    held(plant, secret, forms, name=name)


def pair(plant):
    name, secret = named(plant, "snake upper kebab", ANYTHING)
    label, content = plant.pick(
        ("name", "value"), ("Name", "Value"), ("key", "value"), ("ParameterKey", "ParameterValue")
    )
    other = "{{'{label}': 'HOST', '{content}': {host}}}"
    forms = {
        "dicts": "found = [" + other + ", {{'{label}': '{name}', '{content}': {value}}}]",
        "value first": "found = [{{'{content}': {value}, '{label}': '{name}'}}, " + other + "]",
        "object": "found = SimpleNamespace({label}='{name}', {content}={value})",
        "tuples": "found = [('host', {host}), ('{name}', {value})]",
        "lists": "found = [['{name}', {value}], ['host', {host}]]",
        "bytes": "found = [(b'{name}', {value}.encode()), (b'host', {host})]",
    }
    held(plant, secret, forms, name=name, label=label, content=content)


def option(plant):
    name, secret = named(plant, "kebab", ANYTHING)
    words = plant.pick([f"--{name}", secret.text], [f"--{name}={secret.text}"])
    words += ["--host", plant.neighbour()]
    if plant.trait("of the program", "of a command") == "of the program":
        plant.arguments += words
    else:
        plant.run(f"command = ['deploy', {', '.join(map(plant.give, words))}]")


def wrapper(plant):
    name, secret = named(plant, IDENTIFIERS, PUNCTUATION)
    own = "class Hidden:\n    def __init__(self, text):\n        self._text = text\n"
    forms = {
        "the program's": own + "{name} = Hidden({value})",
        "a library's": "{name} = library.Hidden({value})",
        "with slots": "{name} = library.Sealed({value})",
        "of bytes": "{name} = library.Hidden({value}.encode())",
        "a subclass of str": "class Hidden(str): pass\n{name} = Hidden({value})",
        "in an attribute": "found = SimpleNamespace(host={host}, {name}=library.Hidden({value}))",
        "in a dict": "found = {{'host': {host}, '{name}': library.Sealed({value})}}",
    }
    held(plant, secret, forms, name=name)


def credentials_object(plant):
    name = plant.pick("credentials", "creds", "auth", "aws_credentials", "apiCredential")
    own = (
        "class Login:\n    def __init__(self, user, {field}):\n"
        "        self.user, self.{field} = user, {field}\n"
    )
    forms = {
        "the program's": own + "{name} = Login('ann', {value})",
        "in an attribute": own + "found = SimpleNamespace({name}=Login('ann', {value}))",
        "filled later": "{name} = SimpleNamespace()\n{name}.{field} = {value}",
        "nested": "{name} = SimpleNamespace(current=SimpleNamespace({field}={value}))",
        "a dict": "{name} = {{'user': 'ann', '{field}': {value}}}",
    }
    secret = key(plant, PUNCTUATION)
    held(plant, secret, forms, name=name, field=plant.pick("key", "value", "material"))


def prompted(plant):
    secret = password(plant, PUNCTUATION)
    plant.typed = secret.text + "\n"
    forms = {
        "stored": "answer = getpass.getpass()",
        "renamed": "from getpass import getpass as ask\nanswer = ask('Again: ')",
        "passed on": "(lambda answer: None)(getpass.getpass(prompt='PIN: '))",
        "encoded": "answer = getpass.getpass().encode()",
        "in a list": "answers = ['ann', getpass.getpass()]",
    }
    plant.run(forms[plant.trait(*forms)])
    if plant.chance():
        routes.copy(plant, secret)


def environment_variable(plant):
    name, secret = named(plant, "upper", PUNCTUATION)
    name = f"{plant.word().upper()}_{name}"
    plant.environment[name] = secret.text
    plant.run(plant.pick("found = {}", "print('using', {})").format(f"os.environ['{name}']"))


def unread_environment(plant):
    """Each copy holds every plant's variable, so one form that leaks fails them all."""
    name = f"{plant.word().upper()}_{plant.pick('NOTE', 'URL', 'ID')}"
    secret = token(plant, ALNUM, 20) if plant.chance() else password(plant, ANYTHING)
    plant.environment[name] = secret.text
    forms = {
        "copy": "os.environ.copy()",
        "dict": "dict(os.environ)",
        "merged": "{**os.environ, 'MODE': 'batch'}",
        "bytes": "dict(os.environb)",
        "itself": "os.environ",
        "a request's": "library.Request()",
    }
    plant.run(f"found = {forms[plant.trait(*forms)]}")


ALL = [
    variable,
    attribute,
    entry,
    vendors_entry,
    in_a_container,
    named_tuple,
    librarys_named_tuple,
    enum_member,
    pair,
    option,
    wrapper,
    credentials_object,
    prompted,
    environment_variable,
    unread_environment,
]
