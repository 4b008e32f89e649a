"""Draft a few mailings, then send them."""

ADDRESS_BOOK = {
    "billing": "billing@example.com",
    "support": "support@example.com",
    "auditor": "audit@example.org",
}


class Mailing:
    def __init__(self, subject: str, internal: bool, recipients: list[str] = []) -> None:
        self.subject = subject
        self.internal = internal
        self.recipients = recipients

    def add(self, name: str) -> None:
        address = ADDRESS_BOOK[name]
        if address not in self.recipients:
            self.recipients.append(address)


def draft() -> list[Mailing]:
    accounts = Mailing("Annual accounts", internal=False)
    accounts.add("auditor")

    rota = Mailing("Holiday rota", internal=True, recipients=[ADDRESS_BOOK["billing"]])
    rota.add("support")

    salaries = Mailing("Salary review", internal=True)
    salaries.add("billing")
    return [accounts, rota, salaries]


def send(mailing: Mailing) -> None:
    for address in mailing.recipients:
        if mailing.internal and not address.endswith("@example.com"):
            raise PermissionError(f"{mailing.subject!r} may not go to {address}")
    print(f"sent {mailing.subject!r} to {len(mailing.recipients)}")


def main() -> None:
    for mailing in draft():
        send(mailing)


if __name__ == "__main__":
    main()
