"""Sell seats to customers who arrive together, then admit them at the door."""

import asyncio


class BoxOffice:
    def __init__(self, seats: list[str]) -> None:
        self.free = seats
        self.tickets: dict[str, str] = {}

    async def sell(self, customer: str, delay: int) -> None:
        await network(delay)
        seat = self.free[0]
        await network(2)  # Charge the card.
        self.tickets[customer] = seat
        self.free = [other for other in self.free if other != seat]
        print(f"{customer} bought {seat}")


async def network(round_trips: int) -> None:
    for _ in range(round_trips):
        await asyncio.sleep(0)


async def open_sales(office: BoxOffice) -> None:
    arrivals = {"web-1": 0, "phone-1": 4, "web-2": 5, "kiosk-1": 12}
    await asyncio.gather(*[office.sell(customer, delay) for customer, delay in arrivals.items()])


def admit(tickets: dict[str, str]) -> None:
    seated: dict[str, str] = {}
    for customer, seat in tickets.items():
        if seat in seated:
            raise RuntimeError(f"{customer} finds {seated[seat]} in seat {seat}")
        seated[seat] = customer


def main() -> None:
    office = BoxOffice(["A1", "A2", "A3", "A4", "A5"])
    asyncio.run(open_sales(office))
    admit(office.tickets)


if __name__ == "__main__":
    main()
