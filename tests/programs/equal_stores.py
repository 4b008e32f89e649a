"""Each case stores an equal value, then passes it to `done`. `# last` marks the line to name."""

import asyncio
import threading
import types

MODE = "fast"


def done(value):
    pass


class Job:
    limit = 3

    def __init__(self):
        self.status = "new"
        self.__tries = 0

    def reset(self):
        self.status = "new"  # last: through_a_method, in_another_thread

    def retry(self):
        self.__tries = 0  # last: private
        done(self.__tries)

    def work_out(self):
        self.status = "old"
        return "old"

    def short(self): self.status = "new"  # last: on_the_line_of_a_def  # fmt: skip


def through_a_method():
    job, other = Job(), Job()
    job.reset()
    other.reset()
    other.status = "new"
    done(job.status)


def private():
    Job().retry()


def on_the_line_of_a_def():
    job = Job()
    job.short()
    done(job.status)


def after_the_callee_stored_it():
    job = Job()
    job.status = job.work_out()  # last: after_the_callee_stored_it
    done(job.status)


def in_another_thread():
    job = Job()
    thread = threading.Thread(target=job.reset)
    thread.start()
    thread.join()
    done(job.status)


def global_variable():
    global MODE
    MODE = "fast"  # last: global_variable
    done(MODE)


def class_attribute():
    job = Job()
    Job.limit = 3  # last: class_attribute
    job.limit = 3
    done(Job.limit)


def cell():
    count = 0

    def clear():
        nonlocal count
        count = 0  # last: cell

    clear()
    done(count)


def dict_item():
    table, key = {"a": 1, "b": 1}, "a"
    table[key] = 1  # last: dict_item
    table["b"] = 1
    table.update(b=1)
    done(table["a"])


def list_item():
    row = [0, 0, 0]
    for index in range(3):
        row[index] = 0  # last: list_item
    row[-1] = 0
    done(row[1])


def owner_from_a_call():
    job = Job()

    def find():
        return job

    find().status = "new"  # last: owner_from_a_call
    done(job.status)


def by_setattr():
    job = Job()
    setattr(job, "status", "new")  # last: by_setattr
    done(job.status)


def through_its_dict():
    job = Job()
    job.__dict__["status"] = "new"  # last: through_its_dict
    done(job.status)


def unfinished():
    box = types.SimpleNamespace()
    box.size = 1  # last: unfinished
    try:
        box.size = {}["missing"]
    except KeyError:
        pass
    done(box.size)


def decided_on_its_line():
    job, yes = Job(), True
    if yes: job.status = "new"  # last: decided_on_its_line  # fmt: skip
    if not yes: job.status = "new"  # fmt: skip
    done(job.status)


def awaited():
    async def fetch():
        await asyncio.sleep(0)
        return "new"

    async def refresh():
        job.status = await fetch()  # last: awaited

    job = Job()
    asyncio.run(refresh())
    done(job.status)


def walrus():
    size = 2
    if (size := len("ab")) > 5:  # last: walrus
        pass
    done(size)


def context():
    held = True
    assert held
    with threading.Lock() as held:  # last: context
        pass
    done(held)


def maybe_by_update():
    table = {"a": 1}  # last: maybe_by_update
    table.update({"a": 1})
    done(table["a"])


def maybe_by_an_unknown_key():
    table, keys = {"a": 1}, iter("a")  # last: maybe_by_an_unknown_key
    table[next(keys)] = 1
    done(table["a"])


def maybe_by_a_shift():
    queue = []
    queue.append("a")  # last: maybe_by_a_shift
    queue.append("a")
    queue.pop(0)
    done(queue[0])


for case in list(globals().values())[list(globals()).index("through_a_method") :]:
    case()
