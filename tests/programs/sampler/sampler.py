"""A pytest plugin that samples values at random steps of the run that ttd is recording.

SAMPLER_SOURCE is the folder of the recorded code, SAMPLER_COUNT about how many samples to take, and
SAMPLER_OUTPUT the folder for them. Sample N belongs to the trace's Nth mark.

A forked copy of the process reads the values. So the recorder does not see them being read, and the
`__dict__`s that reading makes are not made in the program. The trace function is on only from the
start of a test until no sample is due, so other code runs as quickly as it usually would.
"""

import collections
import ctypes
import gc
import marshal
import os
import random
import sys
import threading
import traceback

import pytest
from reachable import snapshot

SOURCE = os.path.join(os.environ["SAMPLER_SOURCE"], "")
OUTPUT = os.environ["SAMPLER_OUTPUT"]
# A mark is this many steps at most before the step that is sampled, as some are logged late.
LAG = 6
# Its calls keep the GIL, and its `fork` runs none of the program's `register_at_fork` hooks.
libc = ctypes.PyDLL(None)


class Sampler:
    def __init__(self):
        self.random = random.Random(int(os.environ.get("SAMPLER_SEED", "0")))
        self.per_test = self.due = 0.0
        self.taken = self.wait = 0
        self.recent = collections.deque(maxlen=LAG)
        self.test = None

    def start_test(self, name):
        self.test = name
        self.due += self.per_test
        if self.due >= 1:
            self.recent.clear()
            self.set_tracer(self.enter)

    def set_tracer(self, tracer):
        getattr(threading, "settrace_all_threads", threading.settrace)(tracer)
        sys.settrace(tracer)

    def enter(self, frame, event, _):
        if self.due < 1 or not frame.f_code.co_filename.startswith(SOURCE):
            return None
        self.recent.append(None)
        return self.step

    def step(self, frame, event, _):
        code = frame.f_code
        place = event, code.co_filename, frame.f_lineno, code.co_qualname
        # Were it among the latest few, the mark would not tell which of them is meant.
        is_distinct = len(self.recent) == LAG and place not in self.recent
        self.recent.append(place)
        self.wait -= 1
        if self.wait <= 0 and self.due >= 1 and is_distinct and event == "line" and frame.f_lineno:
            self.sample(frame, place)
            self.due -= 1
            self.wait = self.random.randrange(1 << self.random.randrange(2, 9))
            if self.due < 1:
                self.set_tracer(None)

    def sample(self, frame, place):
        breakpoint()
        child = libc.fork()
        if child == 0:
            self.write(frame, place)
        self.taken += 1
        libc.waitpid(child, None, 0)

    def write(self, frame, place):
        try:
            gc.disable()
            sample = {"place": place, "test": self.test, "lag": LAG, **snapshot(frame, SOURCE)}
        except BaseException:
            sample = {"error": traceback.format_exc()}
        try:
            # Python's own files let go of the GIL, and would wait for threads that the copy lacks.
            data = marshal.dumps(sample, 4)
            path = os.fsencode(os.path.join(OUTPUT, f"{self.taken}.marshal"))
            libc.write(libc.creat(path, 0o600), data, ctypes.c_size_t(len(data)))
        finally:
            libc._exit(0)


sampler = Sampler()
# No thread may ask for the GIL during a sample: the copy would wait for ever to hand it over.
sys.setswitchinterval(60)


def pytest_collection_finish(session):
    sampler.per_test = int(os.environ["SAMPLER_COUNT"]) / max(len(session.items), 1)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item):
    sampler.start_test(item.nodeid)
    try:
        return (yield)
    finally:
        sampler.set_tracer(None)
