"""A small run for the stops and queries, which find its lines by their comments."""

import heapq
import sys


class OutOfStock(KeyError):
    pass


class Cart:
    def __init__(self):
        self.lines = []
        self.total = 0  # zero

    def add(self, item, price):
        self.lines.append(item)  # append
        self.total += price  # add
        return self.total


def price_of(item):
    prices = {"apple": 3, "pear": 5, "fig": 700}
    if item not in prices:
        raise OutOfStock(item)  # raise
    return prices[item]


def tamper(alias):
    alias[0] = "worm"  # tamper


def checkout(lines):
    count = 0
    for line in lines:
        count += len(line)  # count
    return count / 0  # crash


def main():
    cart = Cart()
    for item in ["apple", "kiwi", "pear", "fig"]:
        try:
            price = price_of(item)  # price
        except KeyError:  # handler
            print("no", item, file=sys.stderr)  # complain
            continue
        print("total", cart.add(item, price))  # report
    tamper(cart.lines)
    heapq.heapify(cart.lines)
    checkout(cart.lines)


main()
