"""Allocates, mutates and logs at a steady rate: `steady.py SECONDS SHARE_OF_A_CORE`."""

import collections
import logging
import random
import sys
import time


class Order:
    def __init__(self, number, generator):
        self.number = number
        self.payload = generator.randbytes(600).hex()
        self.prices = [generator.random() for _ in range(8)]


def taxed(prices):
    for price in prices:
        yield price * 1.2


def main(seconds, share):
    logging.basicConfig(level=logging.INFO, stream=sys.stdout)
    generator = random.Random(0)
    recent = collections.deque(maxlen=1000)
    totals = {}
    number = 0
    start = time.monotonic()
    while (elapsed := time.monotonic() - start) < seconds:
        for _ in range(50):
            number += 1
            order = Order(number, generator)
            recent.append(order)
            totals[number % 500] = sum(taxed(order.prices))
        logging.info("%d orders", number)
        time.sleep(max(0, time.process_time() / share - elapsed))


main(float(sys.argv[1]), float(sys.argv[2]))
