"""Takes the first exporter that accepts a file. Which is first depends on the order of a set."""

import time

import noise

EXPORTERS = {
    "csv": {"accepts": ["table"], "separator": ","},
    "markdown": {"accepts": ["table", "text"]},
    "plain": {"accepts": ["text"], "separator": " "},
}


class Job:
    def __init__(self, kind, rows):
        self.created = time.time()
        self.kind = kind
        self.rows = rows


def installed():
    names = set(EXPORTERS)
    return names


def choose(job):
    for name in installed():
        if job.kind in EXPORTERS[name]["accepts"]:
            return name
    raise LookupError(job.kind)


def export(job):
    exporter = EXPORTERS[choose(job)]
    noise.log("exporting")
    separator = exporter["separator"]
    return "\n".join(separator.join(row) for row in job.rows)


noise.connect()
print(export(Job("table", [["a", "b"], ["c", "d"]])))
