import assert from "node:assert/strict";
import fs from "node:fs";
import test from "node:test";

import { CHECKOUT, Editor, lineOf } from "./editor.ts";

test("steps back from a crash to its cause, with the sources deleted", async (t) => {
  const editor = await Editor.start(t, { "checkout.py": CHECKOUT });
  const trace = editor.record("checkout.py");
  fs.rmSync(editor.path("checkout.py"));
  const stop = await editor.open({ trace });
  assert.deepEqual([stop.reason, stop.text], ["exception", "ValueError"]);
  assert.match(editor.printed("stdout"), /^C-101: 51.00\n/);
  const info = await editor.ask("exceptionInfo", { threadId: stop.threadId });
  assert.deepEqual([info.exceptionId, info.breakMode], ["ValueError", "unhandled"]);
  assert.match(info.description, /C-104 paid 5400, but the order comes to 4960/);

  const { source, line } = await editor.top();
  assert.equal(source.path, undefined);
  const { content } = await editor.ask("source", {
    source,
    sourceReference: source.sourceReference,
  });
  assert.equal(content, CHECKOUT);
  assert.equal(line, lineOf(content, "raise ValueError"));

  while ((await editor.top()).line !== lineOf(content, "if due !=")) await editor.move("stepBack");
  await editor.move("ttd/stepBackInto");
  const { "(returned)": returned, prices } = await editor.locals();
  assert.equal(returned.value, "4960");
  const teapot = (await editor.children(prices))[1];
  assert.deepEqual([teapot.evaluateName, teapot.value], ["prices['teapot']", "1760"]);

  const { variablesReference } = prices;
  const { dataId } = await editor.ask("dataBreakpointInfo", {
    variablesReference,
    name: teapot.name,
  });
  await editor.ask("setDataBreakpoints", { breakpoints: [{ dataId }] });
  assert.equal((await editor.move("reverseContinue")).reason, "data breakpoint");
  assert.equal((await editor.top()).line, lineOf(content, "* 80 // 100"));
  assert.equal(await editor.value("order.customer, prices is CATALOGUE"), "('S-007', True)");
  assert.match(editor.printed("console"), /old: 2200\n {2}new: 1760/);
});

const CALLS = `def double(n):
    twice = n * 2
    return twice

def main():
    a = double(1)
    b = double(a)
    return b

main()
`;

test("steps both ways, and stops at the ends", async (t) => {
  const editor = await Editor.of(t, CALLS);
  assert.equal(editor.opening.reason, "entry");
  const walk = [
    ["next", "<module>:1"],
    ["next", "<module>:5"],
    ["next", "<module>:10"],
    ["stepIn", "main:5"],
    ["next", "main:6"],
    ["next", "main:7"],
    ["stepIn", "double:1"],
    ["stepOut", "double:3"],
    ["stepOut", "main:8"],
    ["ttd/stepBackInto", "double:3"],
    ["ttd/stepBackOut", "double:1"],
    ["ttd/stepBackOut", "main:7"],
    ["stepBack", "main:6"],
  ];
  for (const [command, place] of walk) {
    assert.equal((await editor.move(command)).reason, "step");
    const { name, line } = await editor.top();
    assert.equal(`${name}:${line}`, place, command);
  }
  assert.match((await editor.move("continue")).description, /End of the recording/);
  assert.match((await editor.move("reverseContinue")).description, /Start of the recording/);
  assert.deepEqual(editor.bodies("terminated"), []);
});

test("goes to a line, a frame's call and the opening", async (t) => {
  const editor = await Editor.of(t, CALLS);
  const targets = async () =>
    (await editor.ask("gotoTargets", { source: { path: editor.path("main.py") }, line: 3 }))
      .targets;
  for (const twice of ["2", "4"]) {
    assert.equal((await editor.move("goto", { targetId: (await targets())[0].id })).reason, "goto");
    assert.equal(await editor.value("twice"), twice);
  }
  assert.match((await targets()).map((it) => it.label).join(), /^Back to step \d+$/);
  await editor.breakAt({ at: "twice =" });
  await editor.move("restartFrame", { frameId: (await editor.stack())[1].id });
  assert.match(
    (await editor.move("restartFrame", { frameId: (await editor.top()).id })).description,
    /called/,
  );
  assert.equal((await editor.top()).name, "main");
  assert.deepEqual(await editor.move("restart"), editor.opening);
});

test("pages a stack, in which library frames are labels", async (t) => {
  const source =
    "import json\ndef hook(é):\n    return é, 1 / 0\njson.loads('{}', object_hook=hook)\n";
  const editor = await Editor.of(t, source);
  const all = await editor.stack();
  assert.deepEqual([all[0].name, all[0].column, all[0].endColumn], ["hook", 15, 20]);
  const library = all.find((frame) => frame.name.startsWith("loads"));
  assert.deepEqual([library.presentationHint, library.source], ["label", undefined]);
  assert.deepEqual(await editor.ask("scopes", { frameId: library.id }), { scopes: [] });
  const page = await editor.ask("stackTrace", {
    threadId: editor.thread,
    startFrame: 1,
    levels: 2,
  });
  assert.equal(page.totalFrames, all.length);
  assert.deepEqual(
    page.stackFrames.map((it) => it.name),
    [all[1].name, all[2].name],
  );
  assert.match((await editor.locals())["(raised)"].value, /^ZeroDivisionError/);
  assert.ok("hook" in (await editor.locals(all.at(-1))));
});

test("a fatal signal is an exception", async (t) => {
  const editor = await Editor.of(t, "import os\nos.kill(os.getpid(), 15)\n");
  assert.equal(editor.opening.reason, "exception");
  assert.match(
    (await editor.ask("exceptionInfo", { threadId: editor.thread })).exceptionId,
    /SIGTERM/,
  );
});

test("looks at and steps the thread given", async (t) => {
  const source = `import threading
ready, done = threading.Event(), threading.Event()
def work(job):
    ready.set(); done.wait()
    return job
threading.Thread(target=work, args=[7]).start()
ready.wait()
breakpoint()
done.set()
`;
  const editor = await Editor.of(t, source);
  const { threads } = await editor.ask("threads");
  assert.equal(threads.length, 2);
  const other = threads.find(({ id }) => id !== editor.thread).id;
  const work = (await editor.stack(other)).find((frame) => frame.source);
  assert.equal((await editor.locals(work)).job.value, "7");
  assert.equal((await editor.top()).name, "<module>");
  assert.equal(await editor.value("job + 1", "hover", work.id), "8");
  assert.equal((await editor.move("next", { threadId: other })).threadId, other);
  assert.equal((await editor.top()).line, lineOf(source, "return job"));
});

test("waiting tasks are threads", async (t) => {
  const source = `import asyncio
async def nap(turn):
    await asyncio.sleep(0)
    return turn
async def main():
    task = asyncio.create_task(nap(3), name="napper")
    await asyncio.sleep(0)
    breakpoint()
    await task
asyncio.run(main())
`;
  const editor = await Editor.of(t, source);
  const { id } = (await editor.ask("threads")).threads.find(({ name }) => name.includes("napper"));
  assert.equal((await editor.locals((await editor.stack(id))[0])).turn.value, "3");
  await editor.move("next", { threadId: id });
  assert.equal((await editor.top()).line, lineOf(source, "return turn"));
});
