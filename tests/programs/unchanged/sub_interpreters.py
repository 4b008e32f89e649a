"""Interpreters that share the GIL, and those with their own, run beside the main one."""
import sys
import threading

if sys.version_info >= (3, 13):
    import _interpreters
    KINDS = [{"config": "legacy"}, {"config": "isolated"}]
else:
    import _xxsubinterpreters as _interpreters
    KINDS = [{"isolated": False}, {"isolated": True}]

SOURCE = """
class Box:
    pass
for number in range(50_000):
    box = Box()
    box.items = [{number: (number,)}]
"""


def work():
    for kind in KINDS:
        interpreter = _interpreters.create(**kind)
        failures.append(_interpreters.run_string(interpreter, SOURCE))
        _interpreters.destroy(interpreter)


failures = []
thread = threading.Thread(target=work)
thread.start()
for number in range(5_000):
    items = [{number: (number,)}]
thread.join()
print(failures, items)
