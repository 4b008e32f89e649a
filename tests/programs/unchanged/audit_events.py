"""An audit hook sees the program's own events and no others."""
import sys

events = []


def numbers():
    yield 1


def work():
    class Local:
        pass

    things = [Local(), {1, 2}, bytearray(b"x"), numbers()]
    things[3].gi_code
    try:
        1 / 0
    except ZeroDivisionError as error:
        error.__traceback__.tb_frame.f_code, error.__traceback__.tb_lasti
    exec("def made(): pass\nmade()", {})
    sys.settrace(None)


sys.addaudithook(lambda event, arguments: events.append(event))
work()
print(events)
