# requires: 3.12
"""Each `sys.monitoring` event, with its offsets, globally and set on code that has yet to run."""
import sys

monitoring = sys.monitoring
TOOL = 3
seen = []


def numbers():
    try:
        yield 1
        yield 2
    finally:
        len("")


def fails(items):
    items[0] = {}["missing"]


def work(items):
    for number in numbers():
        if number > 1 and items:
            continue
        items.append(number)
    while items:
        try:
            items.pop() / 0
        except ZeroDivisionError:
            pass
    suspended = numbers()
    next(suspended)
    try:
        suspended.throw(ValueError)
    except ValueError:
        pass
    try:
        list(map(fails, [items]))
    except KeyError:
        pass


def fresh(value):
    return abs(value) if value else None


def listener(name):
    def listen(code, *arguments):
        if code in (numbers.__code__, fails.__code__, work.__code__, fresh.__code__):
            if name == "PY_UNWIND":  # Its offset is whichever the interpreter read last.
                arguments = ()
            seen.append((name, code.co_name, *[each for each in arguments if type(each) is int]))

    return listen


monitoring.use_tool_id(TOOL, "everything")
events = {name: bit for name, bit in vars(monitoring.events).items() if bit}
if "BRANCH_LEFT" in events:
    del events["BRANCH"]
listeners = {bit: listener(name) for name, bit in events.items()}
for bit, listen in listeners.items():
    monitoring.register_callback(TOOL, bit, listen)
monitoring.set_local_events(TOOL, fresh.__code__, events["LINE"] | events["PY_RETURN"])
fresh(-1)
print(monitoring.get_local_events(TOOL, fresh.__code__))
monitoring.set_events(TOOL, sum(events.values()))
work([])
monitoring.set_events(TOOL, 0)
print(*seen, sep="\n")
print(all(monitoring.register_callback(TOOL, bit, None) is f for bit, f in listeners.items()))
