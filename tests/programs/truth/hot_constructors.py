"""Constructors that run often enough for the interpreter to inline them."""
import sys

log = []


class Parting:
    def __del__(self):
        log.append("gone")


class Point:
    def __init__(self, x, extra):
        self.x = x
        if x == 50:
            raise ValueError(x)
        if x == 55:
            log.append(sys._getframe(1).f_code.co_name)
        if x == 60:
            return x


class Chain:
    def __init__(self, length):
        self.next = Chain(length - 1) if length else None


def replacement(self, x, extra):
    self.y = x


def main():
    for number in range(75):
        if number == 70:
            Point.__init__ = replacement
        try:
            point = Point(number, Parting() if number == 65 else None)
        except (TypeError, ValueError) as error:
            log.append(str(error))
    return point, Chain(40)


main()
print(log)
