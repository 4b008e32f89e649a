import os
from decimal import Decimal

import django
import pytest
from django.core import mail
from django.core.cache import cache
from django.core.management import call_command
from django.db import transaction
from django.test import Client
from django.test.utils import setup_test_environment
from shop import services

os.environ["DJANGO_SETTINGS_MODULE"] = "shop.settings"
django.setup()


@pytest.fixture(scope="session")
def schema():
    setup_test_environment()
    call_command("migrate", run_syncdb=True, verbosity=0)


@pytest.fixture(autouse=True)
def database(schema):
    with transaction.atomic():
        yield
        transaction.set_rollback(True)
    cache.clear()
    mail.outbox.clear()
    while not services.OUTBOX.empty():
        services.OUTBOX.get()


@pytest.fixture
def products():
    from shop.models import Product

    names = ["Kettle", "Teapot", "Mug", "Tray", "Spoon", "Caddy", "Cosy", "Strainer"]
    return Product.objects.bulk_create(
        Product(sku=name.lower(), name=name, price=Decimal(5 * rank), stock=9, details={"n": rank})
        for rank, name in enumerate(names, 1)
    )


@pytest.fixture
def customer():
    from django.contrib.auth.models import User

    return User.objects.create(username="ann", email="ann@example.com")


@pytest.fixture
def client(customer):
    client = Client()
    client.force_login(customer)
    return client
