"""Runs the function that the first argument names, at the size that the second gives."""

import sys


def work(n):
    return sum([i * i for i in range(n % 20)])


def threads(size):
    import queue
    import threading

    jobs, results = queue.Queue(), []

    def drain():
        while (job := jobs.get()) is not None:
            results.append(work(job))

    workers = [threading.Thread(target=drain) for _ in range(8)]
    for worker in workers:
        worker.start()
    for job in [*range(size), *[None] * len(workers)]:
        jobs.put(job)
    for worker in workers:
        worker.join()


def many_threads(size):
    import threading

    for n in range(size):
        thread = threading.Thread(target=work, args=(n,))
        thread.start()
        thread.join()


def asyncio_tasks(size):
    import asyncio

    async def fetch(n):
        for _ in range(3):
            await asyncio.sleep(0)
        return work(n)

    async def main():
        return await asyncio.gather(*map(fetch, range(size)))

    asyncio.run(main())


def asyncio_queue(size):
    import asyncio

    async def produce(jobs):
        for n in range(size):
            await jobs.put({"job": n})

    async def consume(jobs):
        for _ in range(size):
            work((await jobs.get())["job"])

    async def main():
        jobs = asyncio.Queue(10)
        await asyncio.gather(produce(jobs), consume(jobs))

    asyncio.run(main())


def forks(size):
    import multiprocessing

    for n in range(size):
        child = multiprocessing.get_context("fork").Process(target=work, args=(n,))
        child.start()
        child.join()


def subprocesses(size):
    import subprocess

    for n in range(size):
        subprocess.run([sys.executable, __file__, "work", str(n)], check=True)


def large_json(size):
    import json

    row = '{"id": %d, "name": "customer %d", "tags": ["new", "retail"], "home": {"zip": %d}}'
    rows = json.loads("[" + ",".join(row % (n, n, n % 9973) for n in range(size)) + "]")
    for entry in rows:
        entry["near"] = entry["home"]["zip"] < 100
    json.dumps(rows)


def printing(size):
    for n in range(size):
        print("line", n, "of", size)


def fresh_secrets(size):
    import hashlib

    for n in range(size):
        api_key = hashlib.sha1(str(n).encode()).hexdigest()
        len({"path": f"/orders/{n}", "authorization": f"Bearer {api_key}"})


def exceptions(size):
    def check(n):
        raise ValueError(n)

    for n in range(size):
        try:
            check(n)
        except ValueError:
            continue


def numpy_steps(size):
    import numpy

    position, velocity = numpy.zeros((50, 3)), numpy.ones((50, 3))
    for n in range(size):
        velocity -= 0.01 * position
        position = position + 0.01 * velocity
        position[n % 50, 0] = numpy.abs(velocity).max()


def numpy_large(size):
    import numpy

    values = numpy.random.default_rng(0).random(size)
    for _ in range(50):
        values = numpy.sqrt(values * values + 1)
        values[::2] -= values.mean()


def pandas_frames(size):
    import pandas

    frame = pandas.DataFrame({"shop": [f"shop {n % 50}" for n in range(size)], "sold": range(size)})
    for _ in range(10):
        frame["share"] = frame["sold"] / frame.groupby("shop")["sold"].transform("sum")
        frame = frame.sort_values("share")
    frame["label"] = frame["sold"].apply(lambda sold: "many" if sold > 100 else "few")
    return sum(row.sold for row in frame.itertuples())


globals()[sys.argv[1]](int(sys.argv[2]))
