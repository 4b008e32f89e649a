import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import fs from "node:fs";
import test from "node:test";
import { pathToFileURL } from "node:url";

import type { DebugProtocol as Dap } from "@vscode/debugprotocol";

import { Editor } from "./editor.ts";

const SOURCE = "word = 'é'\nbreakpoint()\nword += '!'\n";
const breakAt = async (editor: Editor, source: Dap.Source, line: number) =>
  (await editor.ask("setBreakpoints", { source, breakpoints: [{ line }] })).breakpoints[0];

const SAME = {
  "a BOM and CRLF": `\ufeff${SOURCE.replaceAll("\n", "\r\n")}`,
  "a coding line": Buffer.from(`# coding: latin-1\n${SOURCE}`, "latin1"),
  "a secret": `password = 'x9Qz71LmPw-hunter2'\n${SOURCE}`,
};
for (const [what, content] of Object.entries(SAME)) {
  test(`a file with ${what} is known by its path`, async (t) => {
    const editor = await Editor.start(t, { "é dir/a b.py": content });
    await editor.open({ trace: editor.record("é dir/a b.py") });
    const { source } = await editor.top();
    assert.deepEqual(source, { name: "a b.py", path: editor.path("é dir/a b.py") });
    assert.ok((await breakAt(editor, source, 3)).verified);
  });
}

test("a file that has changed is served from the trace", async (t) => {
  const editor = await Editor.of(t, SOURCE);
  const { source: onDisk } = await editor.top();
  editor.write("main.py", `${SOURCE.replace("'é'", "'ee'")}\n`);
  const { source } = await editor.top();
  assert.equal(
    (await editor.ask("source", { sourceReference: source.sourceReference })).content,
    SOURCE,
  );
  assert.deepEqual((await editor.ask("loadedSources")).sources, [source]);
  assert.match((await breakAt(editor, onDisk, 3)).message, /has changed/);
  const { id } = await breakAt(editor, source, 3);
  assert.match(
    (await breakAt(editor, { ...source, name: "other.py" }, 3)).message,
    /another trace/,
  );
  assert.deepEqual((await editor.move("continue")).hitBreakpointIds, [id]);
});

test("a recorded path that is now a FIFO, a device or huge is not read", async (t) => {
  const editor = await Editor.of(t, SOURCE);
  const path = editor.path("main.py");
  const replacements = [
    () => execFileSync("mkfifo", [path]),
    () => fs.symlinkSync("/dev/zero", path),
    () => {
      editor.write("main.py", SOURCE);
      fs.truncateSync(path, 2 ** 36);
    },
  ];
  for (const replace of replacements) {
    fs.rmSync(path);
    replace();
    assert.ok((await editor.top()).source.sourceReference);
  }
});

test("a shared zip finds the workspace's files", async (t) => {
  const editor = await Editor.start(t, { "there/app/main.py": SOURCE, "here/app/main.py": SOURCE });
  editor.ttd("share", editor.record("there/app/main.py"), "-o", "bug.zip");
  fs.rmSync(editor.path("there"), { recursive: true });
  await editor.open({ trace: editor.path("bug.zip"), cwd: editor.path("here") });
  assert.equal((await editor.top()).source.path, editor.path("here/app/main.py"));
});

test("a breakpoint in an identical file says where a moved one is", async (t) => {
  const editor = await Editor.of(t, SOURCE);
  const path = editor.path("deep/main.py");
  editor.write("deep/main.py", SOURCE);
  assert.equal((await breakAt(editor, { path }, 3)).verified, false);
  fs.rmSync(editor.path("main.py"));
  assert.equal((await breakAt(editor, { path }, 3)).verified, true);
  assert.equal((await editor.top()).source.path, path);
});

test("counts from 0 and speaks in URIs when asked", async (t) => {
  const client = { linesStartAt1: false, columnsStartAt1: false, pathFormat: "uri" };
  const editor = await Editor.start(t, { "é b.py": SOURCE }, client);
  await editor.open({ trace: editor.record("é b.py") });
  const { source, line, column } = await editor.top();
  assert.deepEqual([source.path, line, column], [pathToFileURL(editor.path("é b.py")).href, 1, 0]);
  assert.equal((await breakAt(editor, source, 2)).line, 2);
  await editor.move("continue");
  assert.equal((await editor.top()).line, 2);
});
