"""Totals the orders in a file. One input has a quantity with the wrong sign."""

import csv
import time
from pathlib import Path

import noise


def load(path):
    orders = []
    with open(path, newline="") as file:
        for row in csv.DictReader(file):
            order = {"read": time.time(), "item": row["item"], "quantity": int(row["quantity"])}
            orders.append(order)
    return orders


def total(orders, prices):
    amount = 0
    for order in orders:
        amount += order["quantity"] * prices[order["item"]]
    return amount


def main():
    session = noise.connect()
    orders = load(Path(session["home"], "orders.csv"))
    names = [order["item"] for order in orders]
    noise.log(f"loaded {len(names)} orders")
    amount = total(orders, {"tea": 3, "jam": 5})
    if amount < 0:
        raise ValueError("an invoice cannot be negative")
    print(amount)


main()
