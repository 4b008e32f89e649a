"""Texts that spell out a secret. Each function gives one such text, and the secret in it.

A secret has only the punctuation that the syntax allows there, or is escaped as the syntax asks.
"""

import base64
import json
import shlex
import textwrap
from urllib.parse import quote, urlencode
from xml.sax.saxutils import escape, quoteattr

from harness.planted.invented import (
    ALNUM,
    ANYTHING,
    BASE64,
    HEX,
    PUNCTUATION,
    Secret,
    key,
    named,
    password,
    planted,
    token,
)

IN_A_URL = "!$*+-._~"


def without(characters, allowed=PUNCTUATION):
    return "".join(mark for mark in allowed if mark not in characters)


def shuffled(plant, *parts):
    return plant.random.sample(parts, len(parts))


def lines(plant, *rows):
    ending = plant.pick("\n", "\n", "\r\n")
    return ending.join(rows) + plant.pick(ending, ending, "")


def ini(plant):
    name, secret = named(plant, "snake upper pascal kebab", PUNCTUATION + " =")
    sign, indent = plant.pick(" = ", "=", ": ", "    = ", "\t= "), plant.pick("", "", "\t")
    rows = shuffled(plant, f"{name}{sign}{secret.text}", f"host{sign}{plant.neighbour()}")
    section = plant.pick("[db]", "[client]", '[remote "origin"]')
    return lines(plant, section, *(indent + row for row in rows)), secret


def aws_credentials(plant):
    name, count = plant.pick(("aws_secret_access_key", 40), ("aws_session_token", 220))
    secret, sign = token(plant, BASE64, count), plant.pick(" = ", "=")
    rows = shuffled(plant, f"{name}{sign}{secret.text}", f"endpoint{sign}{plant.neighbour()}")
    return lines(plant, plant.pick("[default]", "[profile staging]"), *rows), secret


def properties(plant):
    name, secret = named(plant, "dotted kebab camel", PUNCTUATION)
    start, sign = plant.pick("spring.datasource.", "mail.", ""), plant.pick("=", " = ")
    rows = shuffled(plant, f"{name}{sign}{secret.text}", f"host{sign}{plant.neighbour()}")
    return lines(plant, *(start + row for row in rows)), secret


def toml(plant):
    name, secret = named(plant, "snake kebab", ANYTHING)
    value = plant.pick(json.dumps(secret.text), f"'''{secret.text}'''")
    rows = shuffled(plant, f"{name} = {value}", f'host = "{plant.neighbour()}"')
    return lines(plant, "[database]", *rows), secret


def yaml(plant):
    style = plant.trait("plain", "plain", "single quotes", "double quotes", "block", "flow")
    allowed = {"plain": PUNCTUATION + " ", "flow": without(",[]{}")}.get(style, ANYTHING)
    name, secret = named(plant, "snake upper camel kebab", allowed)
    host, indent = f"host: {plant.neighbour()}", plant.pick("  ", "    ")
    if style == "flow":
        return lines(plant, f"db: {{{name}: {secret.text}, {host}}}", "debug: true"), secret
    value = {
        "plain": secret.text + plant.pick("", "", "  # rotate yearly"),
        "single quotes": "'" + secret.text.replace("'", "''") + "'",
        "double quotes": json.dumps(secret.text),
        "block": f"{plant.pick('|', '|-', '>-')}\n{indent}    {secret.text}",
    }[style]
    first, second = shuffled(plant, f"{name}:{plant.pick(' ', ' ', '   ')}{value}", host)
    return f"db:\n{indent}{plant.pick('  ', '- ')}{first}\n{indent}  {second}\n", secret


def dotenv(plant):
    mark = plant.pick("", "", "", '"', "'")
    name, secret = named(plant, "upper", PUNCTUATION + "=" + " " * bool(mark))
    start = plant.pick("", "", "export ")
    rows = [f"{start}{name}={mark}{secret.text}{mark}"]
    if plant.chance(0.8):
        rows = shuffled(plant, *rows, f"{start}DB_HOST={plant.neighbour()}")
    return lines(plant, *rows), secret


def odbc(plant):
    is_braced = plant.chance()
    secret = password(plant, PUNCTUATION + " " if is_braced else without(";{}"))
    value = "{" + secret.text.replace("}", "}}") + "}" if is_braced else secret.text
    name = plant.pick("PWD", "Pwd", "pwd", "Password")
    fields = shuffled(plant, f"SERVER={plant.neighbour()}", "UID=app", f"{name}={value}")
    start = plant.pick("DRIVER={ODBC Driver 18 for SQL Server};", "DSN=shop;")
    return start + plant.pick(";", "; ").join(fields) + plant.pick(";", ""), secret


def connection_string(plant):
    host = plant.neighbour()
    match plant.trait("redis", "libpq", "libpq, quoted", "jdbc", "azure"):
        case "redis":
            secret = password(plant, without(","))
            return f"{host}:6380,password={secret.text},ssl=True,abortConnect=False", secret
        case "libpq":
            secret = password(plant, PUNCTUATION)
            return f"dbname=shop user=app password={secret.text} host={host}", secret
        case "libpq, quoted":
            secret = password(plant, PUNCTUATION + " ")
            return f"dbname=shop password='{secret.text}' host={host}", secret
        case "jdbc":
            secret = password(plant, without(";{}"))
            return f"jdbc:sqlserver://{host};user=app;password={secret.text};encrypt=true", secret
        case _:
            body, name = token(plant, BASE64, 86), plant.pick("AccountKey", "SharedAccessKey")
            secret = Secret(body.text + "==", body.pieces)
            return f"AccountName=shop;{name}={secret.text};EndpointSuffix={host}", secret


def xml(plant):
    name, secret = named(plant, "snake camel pascal kebab", ANYTHING)
    text = escape(secret.text)
    forms = {
        "element": f"<{name}>{text}</{name}>",
        "namespace": f'<wsse:{name} Type="text">{text}</wsse:{name}>',
        "cdata": f"<{name}><![CDATA[{secret.text}]]></{name}>",
        "own line": f"<{name}>\n    {text}\n  </{name}>",
        "attribute": f'<login user="app" {name}={quoteattr(secret.text)}/>',
    }
    parts = shuffled(plant, forms[plant.trait(*forms)], f"<host>{plant.neighbour()}</host>")
    return plant.pick("", "\n  ").join(["<server>", *parts, "</server>"]), secret


def netrc(plant):
    secret, gap = password(plant, without("#")), plant.pick(" ", "\n", "\n  ", "\n\t")
    fields = shuffled(plant, "login app", f"password{plant.pick(' ', '  ')}{secret.text}")
    entry = gap.join([f"machine {plant.neighbour()}", *fields])
    if plant.chance(0.3):
        entry += f"\nmachine {plant.neighbour()} login guest"
    return entry + plant.pick("", "\n"), secret


def sql(plant):
    statement = plant.pick(
        "CREATE USER {user} WITH PASSWORD {value}",
        "CREATE ROLE {user} LOGIN PASSWORD {value} VALID UNTIL 'infinity'",
        "ALTER ROLE {user} WITH ENCRYPTED PASSWORD {value};",
        "CREATE USER '{user}'@'%' IDENTIFIED BY {value};",
        "ALTER USER '{user}'@'%' IDENTIFIED WITH caching_sha2_password BY {value}",
        "CREATE LOGIN {user}\n  WITH PASSWORD = {value};",
        "UPDATE accounts SET password={value} WHERE name='{user}'",
    )
    secret = password(plant, PUNCTUATION + " '")
    value = "'" + secret.text.replace("'", "''") + "'"
    plant.readable.append(user := plant.word())
    return plant.pick(statement, statement.lower()).format(user=user, value=value), secret


def multipart(plant):
    name, secret = named(plant, "snake camel", ANYTHING)
    boundary = "--" + plant.pick("boundary", "----WebKitFormBoundary7MA4YWxk")
    start = plant.pick("Content-Disposition", "content-disposition")
    more = plant.pick("", "", "Content-Type: text/plain; charset=utf-8\r\n")
    parts = [
        f'{boundary}\r\n{start}: form-data; name="{field}"\r\n{more}\r\n{value}\r\n'
        for field, value in shuffled(plant, (name, secret.text), ("host", plant.neighbour()))
    ]
    return "".join(parts) + f"{boundary}--\r\n", secret


def json_text(plant):
    name, secret = named(plant, "snake upper camel pascal kebab", ANYTHING)
    fields = dict(shuffled(plant, (name, secret.text), ("host", plant.neighbour())))
    layout = plant.pick({}, {"indent": 2}, {"separators": (",", ":")}, {"separators": (",", " : ")})
    document = plant.pick(fields, {"db": fields}, [{"servers": [fields]}])
    return json.dumps(document, ensure_ascii=plant.chance(), **layout), secret


def json_inside_json(plant):
    text, secret = json_text(plant)
    for _ in range(plant.pick(1, 1, 2, 3)):
        text = json.dumps({"id": 7, plant.pick("body", "Message"): text})
    return text, secret


def python_repr(plant):
    name, secret = named(plant, "snake upper", ANYTHING)
    host, value = plant.neighbour(), plant.pick(secret.text, secret.text.encode())
    forms = [repr({name: value, "host": host}), f"Settings({name}={value!r}, host={host!r})"]
    return plant.pick(*forms), secret


def pair_in_a_text(plant):
    name, secret = named(plant, "upper camel", without("&<>"))
    value, host = secret.text, plant.neighbour()
    forms = {
        "json": json.dumps([{"name": name, "value": value}, {"name": "HOST", "value": host}]),
        "yaml": f"env:\n- name: {name}\n  value: {value}\n- name: HOST\n  value: {host}\n",
        "xml": f'<add key="{name}" value="{value}"/><add key="Host" value="{host}"/>',
        "tuples": repr([(name, value), ("host", host)]),
    }
    return forms[plant.trait(*forms)], secret


def options(plant):
    form = plant.trait("--name value", "--name value", "--name=value", "-Dname=value", "NAME=value")
    cases = {"-Dname=value": "dotted", "NAME=value": "upper"}.get(form, "kebab")
    name, secret = named(plant, cases, plant.pick("%+,-./:@_", PUNCTUATION + " "))
    value, host = shlex.quote(secret.text), plant.neighbour()
    if value != secret.text and plant.chance():
        value = '"' + secret.text.replace("$", "\\$") + '"'
    forms = {
        "--name value": f"deploy --{name}{plant.pick(' ', '  ')}{value} --host {host}",
        "--name=value": f"deploy --host {host} --{name}={value} shop",
        "-Dname=value": f"java -D{name}={value} -jar shop.jar {host}",
        "NAME=value": f"{plant.pick('env', 'docker run -e')} {name}={value} migrate {host}",
    }
    return forms[form], secret


def short_options(plant):
    secret, host = password(plant, "%+-._"), plant.neighbour()
    commands = [
        f"mysql -u app -p{secret.text} -h {host} shop",
        f"curl {plant.pick('-u', '--user')} app:{secret.text} https://{host}/orders",
    ]
    return plant.pick(*commands), secret


def query(plant):
    name, secret = named(plant, "snake camel", ANYTHING)
    fields = urlencode(shuffled(plant, (name, secret.text), ("next", plant.neighbour()), ("n", 2)))
    return plant.pick("{}", "https://shop.example/in?{}", "GET /in?{} HTTP/1.1").format(
        fields
    ), secret


def header(plant):
    secret = key(plant)
    row = plant.pick(
        "Authorization: Bearer ",
        "authorization: token ",
        "Proxy-Authorization: Bearer ",
        "X-Api-Key: ",
        "x-auth-token:",
        "PRIVATE-TOKEN: ",
        "Cookie: theme=dark; sessionid=",
        "Set-Cookie: session=",
    )
    host = plant.neighbour()
    request = f"GET / HTTP/1.1\r\n{row}{secret.text}\r\nHost: {host}\r\n\r\n"
    return plant.pick(request, f"curl -H '{row}{secret.text}' https://{host}/"), secret


def private_key(plant):
    title = plant.pick("", "RSA ", "EC ", "OPENSSH ", "ENCRYPTED ") + "PRIVATE KEY"
    body = base64.b64encode(plant.random.randbytes(plant.pick(138, 400))).decode()
    rows = textwrap.wrap(body, plant.pick(64, 70))
    secret = planted(plant, Secret(rows[0], [row[2:18] for row in rows if len(row) > 20]))
    return lines(plant, f"-----BEGIN {title}-----", *rows, f"-----END {title}-----"), secret


def url(plant, user, value):
    scheme = plant.pick("postgresql", "mysql+pymysql", "mongodb+srv", "amqps", "smtp", "https")
    end = plant.pick("", ":5432", "/shop", ":5432/shop?sslmode=require")
    return f"{scheme}://{user}:{value}@{plant.neighbour()}{end}"


def url_password(plant):
    secret = password(plant, plant.pick(IN_A_URL, "@", ":", "#?", "%&(),;"))
    return url(plant, plant.pick("app", "app", ""), secret.text), secret


def url_quoted_password(plant):
    secret = password(plant, ANYTHING)
    return url(plant, "app", quote(secret.text, safe="")), secret


def url_with_address_as_user(plant):
    secret = password(plant, IN_A_URL)
    user = plant.pick("ann@example.com", "ann.lee+shop@mail.example.org", "ann%40example.com")
    return url(plant, user, secret.text), secret


def url_with_slash_in_password(plant):
    runs = [token(plant, ALNUM, 12).text for _ in range(plant.pick(1, 2))]
    text = "/".join([plant.pick("ab", "x7", "Kq3+"), *runs])
    return url(plant, "app", text), Secret(text, runs)


def url_with_token_as_user(plant):
    secret = token(plant, *plant.pick((ALNUM, 24), (ALNUM, 52), (HEX, 32), (HEX, 40)))
    end, path = plant.pick("", "", ":", ":x-oauth-basic"), plant.pick("shop.git", "42")
    return f"https://{secret.text}{end}@{plant.neighbour()}/{path}", secret


def url_with_signature(plant):
    name, alphabet, count = plant.pick(
        ("sig", ALNUM, 43),
        ("Signature", ALNUM, 27),
        ("signature", HEX, 40),
        ("X-Amz-Signature", HEX, 64),
        ("X-Goog-Signature", HEX, 128),
        ("X-Amz-Security-Token", ALNUM, 120),
    )
    secret = token(plant, alphabet, count)
    value = secret.text
    if alphabet == ALNUM and plant.chance():
        value = quote(f"{value[:12]}{plant.pick('+', '/')}{value[12:]}=", safe="")
    fields = shuffled(plant, "sv=2022-11-02", "expires=3600", f"{name}={value}")
    return f"https://{plant.neighbour()}/report.csv?{'&'.join(fields)}", secret


def address_without_scheme(plant):
    secret, host = password(plant, IN_A_URL), plant.neighbour()
    return f"app:{secret.text}@tcp({host}:3306)/shop{plant.pick('', '?parseTime=true')}", secret


ALL = [
    ini,
    aws_credentials,
    properties,
    toml,
    yaml,
    dotenv,
    odbc,
    connection_string,
    xml,
    netrc,
    sql,
    multipart,
    json_text,
    json_inside_json,
    python_repr,
    pair_in_a_text,
    options,
    short_options,
    query,
    header,
    private_key,
    url_password,
    url_quoted_password,
    url_with_address_as_user,
    url_with_slash_in_password,
    url_with_token_as_user,
    url_with_signature,
    address_without_scheme,
]
