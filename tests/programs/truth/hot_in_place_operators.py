"""In-place operators that have run often enough for the interpreter to specialise them."""


def main():
    table, items, members = {"kept": 0}, [], set()
    for number in range(20):
        table |= {"replaced": [number]}
        items += [number]
        members ^= {number % 3}
    return table, items, members


print(main())
