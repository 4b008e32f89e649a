"""Price a day's orders, then check them against what the card processor took."""

from dataclasses import dataclass

CATALOGUE = {"kettle": 3500, "teapot": 2200, "mug": 800}


@dataclass
class Order:
    customer: str
    items: dict[str, int]
    paid: int
    staff: bool = False


def price_list(order: Order) -> dict[str, int]:
    prices = CATALOGUE
    if order.staff:
        for name in order.items:
            prices[name] = prices[name] * 80 // 100
    return prices


def total(order: Order) -> int:
    prices = price_list(order)
    return sum(prices[name] * count for name, count in order.items.items())


def reconcile(order: Order) -> None:
    due = total(order)
    if due != order.paid:
        raise ValueError(f"{order.customer} paid {order.paid}, but the order comes to {due}")
    print(f"{order.customer}: {due / 100:.2f}")


def main() -> None:
    orders = [
        Order("C-101", {"kettle": 1, "mug": 2}, paid=5100),
        Order("S-007", {"teapot": 1}, paid=1760, staff=True),
        Order("C-102", {"mug": 6}, paid=4800),
        Order("C-103", {"kettle": 2}, paid=7000),
        Order("C-104", {"teapot": 1, "mug": 4}, paid=5400),
    ]
    for order in orders:
        reconcile(order)


if __name__ == "__main__":
    main()
