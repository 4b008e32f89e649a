import collections
import logging
import queue
from decimal import Decimal

log = logging.getLogger("shop")

TAX = Decimal("0.20")
SHIPPING = {"GB": Decimal("3.00"), "FR": Decimal("7.50"), "US": Decimal("12.00")}
POSTCODES = {f"N{number}": number % 7 for number in range(400)}
FLAGS = collections.UserDict(free_shipping=False)
OUTBOX = queue.Queue()
SALES = collections.Counter()


class Declined(Exception):
    pass


class Gateway:
    currency = "GBP"

    def __init__(self):
        self.charges = []

    def charge(self, amount):
        self.charges.append((amount, self.currency))
        return f"receipt-{len(self.charges)}"


gateway = Gateway()


def gross(net, country):
    shipping = 0 if FLAGS["free_shipping"] else SHIPPING[country]
    taxed = net * (1 + TAX)
    return (taxed + shipping).quantize(Decimal("0.01"))


def pay(order):
    amount = order.total
    log.info("charging %s for order %s", amount, order.pk)
    order.receipt = gateway.charge(amount)
    order.status = order.Status.PAID
    order.save()
    SALES.update([order.country])
    return amount
