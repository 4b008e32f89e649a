"""Values and names that stand near secrets, or resemble them, and must stay readable."""

from harness.planted.invented import ALNUM, HEX, jumble, token
from harness.planted.plant import LABEL

COMMON_PASSWORDS = "postgres rabbitmq wordpress keycloak sunshine superset nextcloud football"


def near(plant, text, forms):
    """The text may be hidden in one of `forms`, but not where else it stands."""
    value = plant.pick(repr(text), plant.give(text))
    plant.run(forms[plant.trait(*forms)].format(value=value))
    plant.expect(plant.pick(repr(text), plant.give(text)), text)
    plant.expect(plant.give(f"now {text} again"), f"now {text} again")


def form_error(plant):
    message = plant.pick(
        "This field is required.",
        "Ensure this value has at least 8 characters.",
        "Field required",
        "can't be blank",
        "Dieses Feld ist zwingend erforderlich.",
    )
    forms = {
        "listed": "errors = {{'email': [{value}], 'password': [{value}]}}",
        "appended": "errors = {{}}\nerrors.setdefault('new_password', []).append({value})",
        "alone": "errors = {{}}\nerrors['password'] = {value}",
        "detailed": "errors = {{'password': [{{'message': {value}, 'code': 'required'}}]}}",
        "raised": "errors = {{'password': ValueError({value})}}",
    }
    near(plant, message, forms)


def status(plant):
    forms = {
        "in a name": "authorization_status = {value}",
        "in camel case": "found = {{'passwordResetState': {value}}}",
        "in a dict": "payment = {{'authorization': {{'id': 7, 'status': {value}}}}}",
        "in an object": "authorization = SimpleNamespace(outcome={value}, amount=12)",
        "in a list": "secrets = [{{'state': {value}, 'version': 3}}]",
    }
    near(plant, plant.pick("approved", "declined", "PENDING_REVIEW", "requires_capture"), forms)


def cookie(plant):
    name, text = plant.pick(
        ("timezone", "Europe/Berlin"),
        ("tz", "America/Argentina/Buenos_Aires"),
        ("tz", "Etc/GMT+10"),
        ("theme", "solarized-dark"),
        ("last_visit", "2031-04-17"),
    )
    session = plant.give(token(plant, ALNUM, 32).text)
    header = f"'{name}=' + {{value}} + '; sessionid=' + {session}"
    forms = {
        "in a dict": f"cookies = dict({name}={{value}}, sessionid={session})",
        "in a header": f"headers = {{{{'Cookie': {header}}}}}",
        "in a request": f"data = 'GET / HTTP/1.1\\r\\nCookie: ' + {header} + '\\r\\n'",
    }
    near(plant, text, forms)


def user_beside_a_secret(plant):
    secret = plant.give(token(plant, ALNUM, 24).text)
    forms = {
        "auth": f"auth = ({{value}}, {secret})",
        "credentials": f"credentials = SimpleNamespace(user={{value}}, key={secret})",
        "a dict": f"credentials = dict(account={{value}}, password={secret})",
    }
    near(plant, plant.pick("margaret", "ann.lee@example.com", "billing-service"), forms)


def setting_about_secrets(plant):
    name, text = plant.pick(
        ("password_file", "/run/secrets/db"),
        ("token_type", "Bearer"),
        ("token_url", "https://login.example/oauth2/token"),
        ("secret_name", "prod/shop/db"),
        ("password_label", "Your password"),
        ("api_key_header", "X-Api-Key"),
        ("SESSION_COOKIE_NAME", "sessionid"),
        ("PASSWORD_HASHERS", "django.contrib.auth.hashers.PBKDF2PasswordHasher"),
        ("SSH_KEY_FORMAT", "ssh-ed25519"),
        ("auth_backend", "shop.backends.EmailBackend"),
    )
    forms = {"variable": f"{name} = {{value}}", "entry": f"found = dict({name}={{value}})"}
    near(plant, text, forms)


def innocent_name(plant):
    name, text = plant.pick(
        ("token", "identifier"),
        ("token", "block_begin"),
        ("next_token", "SELECT"),
        ("key", "customer_id"),
        ("cache_key", "orders:2031:page-2"),
        ("sort_key", "created_at"),
        ("primary_key", "order_number"),
        ("author", "Margaret Lee"),
        ("secretary", "Ann Whitfield"),
        ("passenger", "Joe Bloggs"),
        ("compass", "north-west"),
        ("signature", "(self, amount, currency='EUR')"),
    )
    plant.run(f"{name} = {plant.give(text)}")
    plant.expect(name, text)
    plant.expect(f"dict({name}={name})", {name: text})


def random_but_public(plant):
    name, text = plant.pick(
        ("commit", jumble(plant, HEX, 40)),
        ("checksum", f"sha256:{jumble(plant, HEX, 64)}"),
        ("request_id", "-".join(jumble(plant, HEX, count) for count in (8, 4, 4, 4, 12))),
        ("customer", f"cus_{jumble(plant, ALNUM, 14)}"),
    )
    plant.run(f"{name} = {plant.give(text)}")
    plant.expect(name, text)


def resembling_a_syntax(plant):
    text = plant.pick(
        "Enter your password below to continue.",
        "The password must contain at least one digit.",
        "Forgot your password? Reset it here.",
        'password authentication failed for user "app"',
        "Bearer authentication is required for this endpoint",
        "Unexpected token 'endfor' at line 3",
        "SELECT id, password FROM accounts WHERE password IS NOT NULL",
        "UPDATE accounts SET password = %s WHERE id = %s",
        '<input type="password" name="password" class="form-control">',
        '<label for="password">Password</label>',
        '{"password": null, "remember": true}',
        "password_min_length = 12\nmax_tokens = 4096\n",
        "postgresql://{user}:{password}@{host}/shop",
        "ssh://git@git.example:2222/shop.git",
        "https://social.example:8443/@ann/posts?page=2",
        "https://cdn.example/npm/chart.js@4.4.0/dist/chart.js",
        "https://shop.example:8443/invite?email=ann@example.com",
        "/accounts/password/reset/done/",
        "mysql --password-file /run/db --port 3306",
        "task-runner-for-the-2nd-nightly-build",
    )
    plant.expect(plant.pick(repr(text), plant.give(text)), text)


def code_that_handles_secrets(plant):
    word = plant.word()
    line = plant.pick(
        f"password = {word}.cleaned_data['password']",
        f"return connect(password={word}.password, host=host)",
        f"api_key: str = os.environ['{word.upper()}_API_KEY']",
        f"return {{'password': {word}, 'user': user}}",
        f"return 'password=' + {word} + '&user=' + user",
        f"return f'amqp://app:{{{word}}}@{{host}}/'",
        f"secret = {word}_from_file(path)  # The secret is read once.",
    )
    plant.run(f"def unused():\n    {line}")
    plant.readable.append(line)


def word_as_password(plant):
    """Its whole values and delimited fields go. Names and longer words stay."""
    # Plants that shared a word would reveal it for each other.
    words = COMMON_PASSWORDS.split()
    word = words[plant.number % len(words)]
    forms = {
        "variable": ("password = {}", word),
        "entry": ("found = {{'PASSWORD': {}}}", word),
        "in a URL": ("address = {}", f"amqp://app:{word}@localhost/shop"),
        "in a text": ("text = {}", f"[db]\npassword = {word}\n"),
    }
    form, text = forms[plant.trait(*forms)]
    plant.run(form.format(plant.give(text)))
    plant.expect(plant.give(text), text, text.replace(word, LABEL))
    for field in ["{}", plant.pick("app:{}", "app,{},5432", "tried '{}' in vain")]:
        text = field.format(word)
        plant.expect(plant.give(text), text, field.format(LABEL))
    for text in [f"{word}ql://localhost", plant.pick(f"my{word}", f"{word}_host", f"use_{word}")]:
        plant.expect(plant.pick(repr(text), plant.give(text)), text)

    own = plant.word()
    module, function = f"{word}_{own}", f"connect_{word}_{own}"
    attribute = plant.pick(word, f"{word}_host", f"{word}Host")
    source = f"class Pool:\n    pass\ndef {function}():\n    {word} = Pool()\n"
    source += f"    {word}.{attribute} = 'localhost'\n    return {word}\n"
    plant.modules[module] = source
    plant.readable += [f"{module}.py", source]
    plant.run(f"import {module}")
    plant.expect(f"{module}.{function}()", "localhost", path=f".{attribute}")


def environment_that_is_read(plant):
    name, text = f"{plant.word().upper()}_REGION", plant.word()
    plant.environment[name] = text
    plant.run("found = os.environ.copy()\nfound['MODE'] = 'batch'")
    plant.expect(plant.pick(f"found['{name}']", f"os.getenv('{name}')"), text)
    plant.expect("found", "batch", path="['MODE']")


ALL = [
    form_error,
    status,
    cookie,
    user_beside_a_secret,
    setting_about_secrets,
    innocent_name,
    random_but_public,
    resembling_a_syntax,
    code_that_handles_secrets,
    word_as_password,
    environment_that_is_read,
]
