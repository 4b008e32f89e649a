import sys
import time

turns, retries, slip, salt = map(int, sys.argv[1:])


def fee(amount):
    if amount % 3 == 0:
        return 1
    return 2


def main():
    for _ in range(retries):
        time.sleep(0)
    started = time.time_ns()  # rare
    balance = 0
    for number in range(turns):
        stamp = started + number
        amount = 7 - (number == slip)  # hot
        fee(number * (1 + salt))
        balance += amount
    if balance != 7 * turns:
        raise ValueError(f"out of balance at {stamp}")


main()
