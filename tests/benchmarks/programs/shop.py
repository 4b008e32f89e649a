import collections
import sys

ITEMS = ["tea", "milk", "bread", "jam", "rice", "salt", "soap"]


class Order:
    def __init__(self, number, item):
        self.number = number
        self.item = item


class Shop:
    def __init__(self):
        self.opened = None
        self.takings = 0
        self.stock = dict.fromkeys(ITEMS, 0)
        self.recent = collections.deque(maxlen=20)

    def sell(self, order):
        self.stock[order.item] -= 1  # hot
        self.takings += order.number % 13
        self.recent.append(order)

    def audit(self, number):
        try:
            return self.stock["gold"]
        except KeyError:
            print("audited after", number)


def main(turns):
    early = 1
    early = shop.opened = "opening day"  # rare
    for number in range(turns):
        order = Order(number, ITEMS[number % 7])
        shop.sell(order)
        if number % 5000 == 0:
            shop.audit(number)
    breakpoint()
    return early


shop = Shop()
main(int(sys.argv[1]))
