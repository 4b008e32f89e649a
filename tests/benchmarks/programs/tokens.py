import secrets


def log_in(count):
    for _ in range(count):
        access_token = secrets.token_urlsafe()
        assert access_token
