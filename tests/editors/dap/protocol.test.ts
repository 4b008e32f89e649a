import assert from "node:assert/strict";
import test from "node:test";

import { Editor } from "./editor.ts";

const framed = (body: string) => `Content-Length: ${Buffer.byteLength(body)}\r\n\r\n${body}`;

test("a malformed message gets an error, and the adapter goes on", async (t) => {
  const editor = await Editor.of(t, "x = 1\n");
  let received = "";
  editor.adapter.stdout.on("data", (data) => {
    received += data;
  });
  const cases: [string, RegExp][] = [
    ["Content-Length: many\r\n\r\n{}", /Content-Length/],
    ["Content-Type: text\r\n\r\n{}", /Content-Length/],
    [`Content-Length: 99999999999\r\n\r\n${"x".repeat(100_000)}`, /at most 4 MB/],
    [framed("{not json"), /not a JSON object/],
    [framed(`{"a":${"[".repeat(100_000)}`), /not a JSON object/],
    [framed("[]"), /not a JSON object/],
    [framed('{"seq": 900, "type": "request"}'), /needs a `seq`, a `command`.*"request_seq":900/],
  ];
  for (const [bytes, error] of cases) {
    received = "";
    editor.adapter.stdin.write(bytes);
    assert.equal(await editor.value("1 + 1"), "2");
    assert.match(received, error);
  }
});

test("a bad request gets an error that names the cause", async (t) => {
  const editor = await Editor.start(t, { "main.py": "x = 1\n" });
  await assert.rejects(editor.send("threads"), /before a `launch`/);
  await assert.rejects(
    editor.send("launch", { program: "main.py", args: "a" }),
    /args: invalid type/,
  );
  await editor.open({ trace: editor.record("main.py") });
  const { id } = await editor.top();
  await editor.move("next");
  const cases: [string, object, RegExp][] = [
    ["frobnicate", {}, /no request `frobnicate`/],
    ["stackTrace", undefined, /missing field `threadId`/],
    ["stackTrace", { threadId: "1" }, /threadId: invalid type/],
    ["next", { threadId: 99 }, /thread 99/],
    ["scopes", { frameId: id }, /no frame/],
    ["variables", { variablesReference: -1 }, /variablesReference/],
    ["source", { sourceReference: 99 }, /no source 99/],
    ["goto", { threadId: 1, targetId: 1 }, /no target/],
    ["exceptionInfo", { threadId: 1 }, /no exception/],
    ["setVariable", {}, /cannot be changed/],
    ["cancel", { requestId: "x" }, /requestId/],
  ];
  for (const [command, args, error] of cases)
    await assert.rejects(editor.send(command, args), error);
  assert.equal((await editor.top()).line, 1);
});

test("a search can be paused or cancelled, as can what waits behind it", async (t) => {
  const source = "for i in range(300_000):\n    last = i\n";
  const editor = await Editor.of(t, source, { supportsProgressReporting: true });
  // Far too slow to finish.
  await editor.breakAt({ at: "last =", condition: "sum(k for k in range(20_000)) < 0" });
  const searching = async (request: Promise<unknown>) =>
    [request, await editor.next("progressStart")] as const;

  await searching(editor.send("continue", { threadId: 1 }));
  const paused = await editor.move("pause");
  assert.deepEqual([paused.reason, paused.description], ["pause", "Step 0"]);

  const [, { progressId }] = await searching(editor.send("continue", { threadId: 1 }));
  assert.equal((await editor.move("cancel", { progressId })).description, "Step 0");

  const [running, { requestId }] = await searching(editor.evaluate("continue", "repl"));
  const refusals = [running, editor.send("threads")].map((it) =>
    assert.rejects(it, /^Error: cancelled$/),
  );
  await editor.send("cancel", { requestId: requestId + 1 });
  await editor.send("cancel", { requestId });
  await Promise.all(refusals);
  assert.equal((await editor.move("stepIn")).description, "Step 1");
  assert.equal(editor.bodies("stopped").length, 4);
});
