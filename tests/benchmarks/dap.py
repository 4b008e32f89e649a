"""What an editor waits for, with `ttd dap` on a short and a long trace."""

import json
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator
from typing import Any

from benchmarks.bench import Bench, Program
from benchmarks.replay import shops_with_a_list
from benchmarks.table import Table

ITEMS = 100_000
PAGE = 100


class Editor:
    def __init__(self, adapter: "subprocess.Popen[bytes]") -> None:
        assert adapter.stdin and adapter.stdout
        self.requests, self.messages = adapter.stdin, adapter.stdout
        self.seq = 0

    def wait(self, field: str, value: object) -> Any:
        while True:
            length = int(self.messages.readline().split(b":")[1])
            message = json.loads(self.messages.read(length + 2))
            if message.get("success") is False:
                raise SystemExit(f"the adapter refused a request: {message}")
            if message.get(field) == value:
                return message.get("body")

    def ask(self, command: str, **arguments: object) -> Any:
        self.seq += 1
        request = {"seq": self.seq, "type": "request", "command": command, "arguments": arguments}
        text = json.dumps(request).encode()
        self.requests.write(b"Content-Length: %d\r\n\r\n%s" % (len(text), text))
        self.requests.flush()
        return self.wait("request_seq", self.seq)

    def move(self, command: str, reason: str, **arguments: object) -> None:
        self.ask(command, threadId=1, **arguments)
        if (stop := self.wait("event", "stopped"))["reason"] != reason:
            raise SystemExit(f"{command} did not stop for a {reason}: {stop}")

    def refresh(self) -> None:
        """What an editor asks for at each stop."""
        self.ask("threads")
        frames = self.ask("stackTrace", threadId=1, levels=20)["stackFrames"]
        for scope in self.ask("scopes", frameId=frames[0]["id"])["scopes"]:
            self.ask("variables", variablesReference=scope["variablesReference"])


def visit(editor: Editor, program: Program, items: int) -> Iterator[tuple[str, Callable[[], Any]]]:
    """A session's timed parts. What lies between them is not timed."""
    lines = enumerate(program.script.read_text().splitlines(), 1)
    marked = {text.split("# ")[-1]: line for line, text in lines if "  # " in text}
    turns = int(program.arguments[0])

    def launch() -> None:
        editor.ask("initialize", adapterID="ttd")
        editor.ask("launch", trace=str(program.trace))
        editor.move("configurationDone", "breakpoint")

    def from_the_end(mark: str, **options: str) -> None:
        editor.move("restart", "breakpoint")
        breakpoints = [{"line": marked[mark], **options}]
        editor.ask("setBreakpoints", source={"path": str(program.script)}, breakpoints=breakpoints)

    def step_back() -> None:
        editor.move("stepBack", "step")
        editor.refresh()

    def reverse() -> None:
        editor.move("reverseContinue", "breakpoint")

    yield "launch", launch
    yield "threads, stack, variables", editor.refresh
    yield "evaluate", lambda: editor.ask("evaluate", expression="shop.stock['tea'] + shop.takings")
    ledger = editor.ask("evaluate", expression="LEDGER")["variablesReference"]
    page = {"variablesReference": ledger, "filter": "indexed", "count": PAGE}
    yield "a page of a long list", lambda: editor.ask("variables", start=items // 2, **page)
    yield "stepBack", lambda: editor.move("stepBack", "step")
    yield "stepBack and refresh", step_back
    from_the_end("rare")
    yield "reverseContinue, far", reverse
    from_the_end("hot", hitCondition="7")
    yield "hit count, early", reverse
    from_the_end("hot", hitCondition=str(turns // 2))
    yield "hit count, halfway", reverse
    from_the_end("hot", hitCondition=f"% {max(1, turns // 10)}")
    yield "hit count, every nth", reverse
    yield "the same again", reverse
    from_the_end("hot", logMessage="{order.number}")
    yield "logpoint, hot", lambda: editor.move("reverseContinue", "step")


def requests(bench: Bench) -> None:
    """An editor's requests on traces of 1 and 100 million steps; the list has 100,000 items."""
    items = bench.scaled(ITEMS)
    programs = shops_with_a_list(bench, items)
    if not bench.compare(*map(bench.recorded, programs), repeats=1):
        return

    def session(program: Program) -> dict[str, float]:
        milliseconds, pipe = {}, subprocess.PIPE
        with subprocess.Popen([bench.ttd, "dap"], stdin=pipe, stdout=pipe) as adapter:
            for title, act in visit(Editor(adapter), program, items):
                start = time.perf_counter()
                act()
                milliseconds[title] = 1e3 * (time.perf_counter() - start)
        return milliseconds

    short, long = ([session(program) for _ in range(bench.repeats)] for program in programs)
    table = Table("ttd dap", {"1M steps, ms": ".1f", "100M steps, ms": ".1f", "growth": ".2f"})
    for title, _ in bench.chosen(short[0]):
        near, far = (statistics.median(run[title] for run in runs) for runs in (short, long))
        table.add(title, near, far, far / near)
