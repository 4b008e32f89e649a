import assert from "node:assert/strict";
import fs from "node:fs";
import test, { type TestContext } from "node:test";

import { Editor, python } from "./editor.ts";

const REPORTER = `import os, sys
print(sys.argv[1:], os.environ["FLAVOUR"], os.path.basename(os.getcwd()), repr(sys.stdin.read()))
print("\\x1b[2Jgone", file=sys.stderr)
1 / 0
`;
const WAITER = "import os, time\nprint('pid', os.getpid(), flush=True)\ntime.sleep(600)\n";

test("records a program to a temporary file, and replays it", async (t) => {
  const editor = await Editor.start(t, { "app/main.py": REPORTER, "app/trace.ttd": "mine" });
  const stop = await editor.open({
    program: "main.py",
    cwd: "app",
    python,
    args: ["-o", "a b"],
    env: { FLAVOUR: "tea" },
  });
  assert.equal(stop.text, "ZeroDivisionError");
  assert.equal(editor.printed("stdout"), "['-o', 'a b'] tea app ''\n");
  const errors = editor.printed("stderr");
  assert.match(errors, /^\\x1b\[2Jgone\n/);
  const trace = errors.match(/steps to (\S+)/)[1];
  assert.ok(fs.existsSync(trace));
  await editor.disconnectRequest();
  assert.ok(!fs.existsSync(trace));
  assert.equal(fs.readFileSync(editor.path("app/trace.ttd"), "utf8"), "mine");
});

test("records a module to a file that stays, and opens a child process", async (t) => {
  const source =
    "import os\nitems = [1, 2, 3] * 20\nif pid := os.fork():\n    os.wait()\nbreakpoint()\n";
  const editor = await Editor.start(t, { "forks.py": source });
  await editor.open({
    module: "forks",
    python,
    output: "kept.ttd",
    recordArgs: ["--max-items", "30"],
  });
  assert.match(await editor.value("items"), /30 more not recorded/);
  await editor.disconnectRequest();
  const { process } = JSON.parse(editor.ttd("info", "--json", "kept.ttd").stdout).processes[1];
  const second = await Editor.start(t);
  await second.open({ trace: editor.path("kept.ttd"), process });
  assert.equal(await second.value("pid"), "0");
});

test("with noDebug, the session ends once the program has run", async (t) => {
  const editor = await Editor.start(t, { "main.py": "print('ran')" });
  await Promise.all([
    editor.next("terminated"),
    editor.launchRequest({ program: "main.py", python, noDebug: true }),
  ]);
  assert.equal(editor.printed("stdout"), "ran\n");
  assert.deepEqual(editor.bodies("initialized"), []);
});

test("a launch that fails says why, and another may follow", async (t) => {
  const editor = await Editor.start(t, { "bad.py": "def (", "good.py": "x = 1" });
  const output = editor.record("good.py");
  await assert.rejects(editor.launchRequest({}), /one of `trace`, `program` and `module`/);
  await assert.rejects(editor.launchRequest({ trace: "absent.ttd" }), /cannot open .*absent.ttd/);
  await assert.rejects(editor.launchRequest({ trace: "good.py" }), /cannot open/);
  await assert.rejects(editor.launchRequest({ program: "bad.py", python, output }), /SyntaxError/);
  await editor.open({ trace: output });
  await assert.rejects(editor.launchRequest({ trace: output }), /already open/);
  await Promise.all([editor.next("terminated"), editor.terminateRequest()]);
});

async function recording(t: TestContext, source = WAITER) {
  const editor = await Editor.start(t, { "main.py": source }, { supportsProgressReporting: true });
  const launch = editor.launchRequest({ program: "main.py", python }).catch((error) => error);
  await editor.untilPrinted("\n");
  const pid = Number(editor.printed("stdout").match(/\d+/)[0]);
  const outcome = async () => {
    const result = await launch;
    assert.throws(() => process.kill(pid, 0), /ESRCH/);
    return result;
  };
  return [editor, editor.bodies("progressStart")[0], outcome] as const;
}

for (const command of ["cancel", "terminate"]) {
  test(`${command} ends a recording, which then opens`, async (t) => {
    const [editor, { progressId }, outcome] = await recording(t);
    await editor.send(command, { progressId });
    assert.ok((await outcome()).success);
    assert.equal((await editor.move("configurationDone")).text, "KeyboardInterrupt");
    assert.deepEqual(editor.bodies("progressEnd")[0], { progressId });
    assert.deepEqual(editor.bodies("terminated"), []);
  });
}

test("cancelling the launch drops the recording", async (t) => {
  const [editor, { requestId }, outcome] = await recording(t);
  await editor.send("cancel", { requestId });
  assert.equal((await outcome()).message, "cancelled");
});

test("disconnect ends a program that ignores signals", async (t) => {
  const deaf = "import signal\nfor number in 2, 15: signal.signal(number, signal.SIG_IGN)\n";
  const [editor, , outcome] = await recording(t, deaf + WAITER);
  await editor.disconnectRequest();
  assert.equal((await outcome()).message, "cancelled");
});
