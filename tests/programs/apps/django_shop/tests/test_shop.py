import logging
from decimal import Decimal
from unittest import mock

import pytest
from django.core import mail
from django.db.models import Sum
from django.test import override_settings
from shop import services
from shop.models import Order, Product


@pytest.fixture(params=range(1, 10), ids="quantity{}".format)
def quantity(request):
    return request.param


@pytest.fixture
def order(customer, products, quantity):
    order = Order.objects.create(customer=customer, country="GB")
    order.lines.create(product=products[0], quantity=quantity)
    return order


def buy(client, quantity, country="GB"):
    client.post("/add/kettle/", {"quantity": quantity})
    return client.post("/checkout/", {"country": country})


@pytest.mark.parametrize(("text", "count"), [("", 5), ("tea", 1), ("s", 3)])
def test_catalogue(client, products, quantity, text, count):
    client.post("/add/mug/", {"quantity": quantity})
    response = client.get("/", {"q": text})
    assert len(response.context["object_list"]) == count
    assert f"{quantity} in your cart" in response.content.decode()


@pytest.mark.parametrize("form", ["-{}", "{}0", "x{}"])
def test_bad_quantities(client, products, quantity, form):
    response = client.post("/add/mug/", {"quantity": form.format(quantity)})
    assert response.status_code == 400
    assert list(response.json()) == ["quantity"]


@pytest.mark.parametrize("country", ["GB", "FR", "US"])
def test_checkout(client, products, quantity, country, caplog):
    caplog.set_level(logging.INFO, "shop")
    response = buy(client, quantity, country)
    assert Decimal(response.json()["paid"]) == 6 * quantity + services.SHIPPING[country]
    products[0].refresh_from_db()
    assert products[0].stock == 9 - quantity
    assert [message.to for message in mail.outbox] == [["ann@example.com"]]
    assert "charging" in caplog.text
    events = [services.OUTBOX.get_nowait() for _ in range(2)]
    assert [event["status"] for event in events] == ["open", "paid"]


def test_declined_card(client, products, quantity):
    refusal = services.Declined("no funds")
    with mock.patch.object(services.gateway, "charge", side_effect=refusal) as charge:
        response = buy(client, quantity)
        charge.assert_called_once()
    assert response.status_code == 402
    assert Product.objects.aggregate(left=Sum("stock")) == {"left": 72}


def test_tax_holiday(client, products, quantity):
    with mock.patch("shop.services.TAX", 0):
        response = buy(client, quantity)
        paid = Decimal(response.json()["paid"])
    assert paid == 5 * quantity + 3


def test_new_country(client, products, quantity):
    with mock.patch.dict(services.SHIPPING, NZ=Decimal(20)), mock.patch.dict(services.POSTCODES):
        services.POSTCODES.update(N1=quantity)
        response = buy(client, quantity, "NZ")
    assert Decimal(response.json()["paid"]) == 6 * quantity + 20


def test_free_shipping(order, quantity, monkeypatch):
    monkeypatch.setitem(services.FLAGS, "free_shipping", True)
    monkeypatch.setattr(services.Gateway, "currency", "EUR")
    amount = services.pay(order)
    assert services.gateway.charges[-1] == (6 * quantity, "EUR")
    assert order.total == amount


@mock.patch("shop.services.gateway", autospec=True)
def test_receipt_is_saved(gateway, order):
    gateway.charge.return_value = "r-1"
    services.pay(order)
    order.receipt = ""
    order.refresh_from_db()
    assert (order.receipt, order.status) == ("r-1", Order.Status.PAID)


def test_total_is_cached(order, products, quantity):
    before = order.total
    order.lines.create(product=products[1], quantity=1)
    assert order.total == before
    del order.total
    assert order.total == before + 12


def test_throttle(client, products, quantity):
    with override_settings(REQUESTS_PER_VISITOR=quantity % 3):
        statuses = [client.get("/").status_code for _ in range(3)]
    assert statuses.count(200) == quantity % 3
