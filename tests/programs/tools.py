"""Uses the tool that is named on the command line, and prints what it finds."""

import io
import sys


def numbers(limit):
    for number in range(limit):
        if number % 2:
            continue
        yield number


def work(limit):
    total = 0
    for number in numbers(limit):
        try:
            total += 12 // number
        except ZeroDivisionError:
            total -= 1
    while total > 100:
        total //= 2
    with io.StringIO() as text:
        text.write("yes" if total else "no")
    return total


def use_coverage(core):
    import os

    os.environ["COVERAGE_CORE"] = core
    import coverage

    # Before 3.14, sys.monitoring cannot measure branches.
    branch = core != "sysmon" or sys.version_info >= (3, 14)
    measurer = coverage.Coverage(data_file=None, branch=branch, include=[__file__])
    work(1)
    measurer.start()
    work(5)
    measurer.stop()
    data = measurer.get_data()
    print(dict(measurer.sys_info())["core"], sorted(data.lines(__file__)))
    print(sorted(data.arcs(__file__) or []))


def use_cprofile():
    import cProfile
    import pstats

    with cProfile.Profile() as profile:
        work(5)
    for place, (primitive, calls, _, _, callers) in sorted(pstats.Stats(profile).stats.items()):
        print(place, primitive, calls, sorted(callers))


def use_pdb():
    import pdb

    first = work.__code__.co_firstlineno
    commands = ["next", "step", "step", "where", "return", "next", f"break {first + 7}", "continue"]
    commands += ["p total", "clear 1", f"jump {first + 8}", "total = 500", "next", "next"]
    commands += ["longlist", "continue"]
    debugger = pdb.Pdb(stdin=io.StringIO("\n".join(commands)), readrc=False, nosigint=True)
    debugger.use_rawinput = False
    print(debugger.runcall(work, 5))
    debugger = pdb.Pdb(stdin=io.StringIO("next\nstep\nnext\ncontinue"), readrc=False)
    debugger.use_rawinput = False
    debugger.set_trace()
    limit = 3
    print(work(limit))


def use_cloudpickle():
    import pickle

    import cloudpickle

    before = cloudpickle.dumps(work)
    print(work(5), pickle.loads(cloudpickle.dumps(work))(5), len(before))
    print(pickle.loads(cloudpickle.dumps(sys._getframe().f_code)) == use_cloudpickle.__code__)


def use_icecream():
    from icecream import ic

    for limit in (1, 5):
        ic(work(limit) + 1, limit)


def use_numba():
    import numba

    def triangle(limit):
        total = 0
        for number in range(limit):
            total += number
        return total

    print(triangle(10), numba.njit(triangle)(10))


globals()["use_" + sys.argv[1]](*sys.argv[2:])
