"""Code objects and offsets in frames, generators and tracebacks, also once the function is gone."""
import dis
import sys
import types
import weakref


def name_at(code, offset):
    return dis.opname[code.co_code[offset]]


def compiled(source):
    names = {}
    exec(compile(source, __file__, "exec"), names)
    return names.pop("made")


async def coroutine():
    pass


async def stream():
    yield


started = coroutine()
print(started.cr_code is coroutine.__code__, stream().ag_code is stream.__code__)
started.close()
function = compiled("def made():\n    x = 1\n    yield x\n    x / 0")
code = weakref.ref(function.__code__, lambda _: print("the code is freed"))
generator = function()
print(generator.gi_frame.f_lasti, next(generator), generator.gi_frame.f_lasti)
function.__code__ = (each for each in ()).gi_code
print(generator.gi_code is code(), generator.gi_code.co_consts)
again = types.FunctionType(generator.gi_code, {})
print(next(again()))
del again
try:
    next(generator)
except ZeroDivisionError as error:
    last = error.__traceback__.tb_next
del generator
print(last.tb_frame.f_code is code(), name_at(code(), last.tb_lasti), last.tb_frame.f_lasti)
for offset in (last.tb_lasti, -1, 0, 1, 6, 9_999):
    print(types.TracebackType(None, last.tb_frame, offset, 3).tb_lasti)
try:
    last.tb_lasti = 0
except AttributeError as error:
    print(error)
del last
print(code())


def tracer(frame, event, argument):
    frame.f_trace_opcodes = True
    print(event, frame.f_lineno, frame.f_lasti)
    return tracer


def traced(items):
    for item in items:
        try:
            items[item] += 1
        except IndexError:
            pass


sys._getframe().f_trace_opcodes = True
sys.settrace(tracer)
traced([0, 5])
sys.settrace(None)
