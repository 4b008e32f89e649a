// Drives `ttd dap` as an editor does. TTD names the binary, and TTD_PYTHON the interpreter.

import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";

import { DebugClient } from "@vscode/debugadapter-testsupport";

export const { TTD, TTD_PYTHON: python } = process.env;
export const CHECKOUT = fs.readFileSync(new URL("../../../samples/checkout.py", import.meta.url), "utf8");

export const lineOf = (source, text) => {
  const index = source.split("\n").findIndex((line) => line.includes(text));
  assert.notEqual(index, -1, text);
  return index + 1;
};

export class Editor extends DebugClient {
  events = [];

  /** An initialized adapter, and a folder that holds `files`. */
  static async start(test, files = {}, client = {}) {
    const folder = fs.realpathSync(fs.mkdtempSync(path.join(os.tmpdir(), "ttd-dap-")));
    const editor = new Editor(TTD, "dap", "ttd", { cwd: folder }, true);
    editor.folder = folder;
    for (const [name, content] of Object.entries(files)) editor.write(name, content);
    await editor.start();
    editor.adapter = editor._adapterProcess;
    editor.exited = once(editor.adapter, "exit");
    test.after(async () => {
      editor.adapter.stdin.end();
      const [status] = await editor.exited;
      fs.rmSync(folder, { recursive: true });
      assert.equal(status, 0);
    });
    editor.capabilities = await editor.ask("initialize", { adapterID: "ttd", ...client });
    return editor;
  }

  /** Records `source` as main.py, and opens the trace. */
  static async on(test, source, client = {}) {
    const editor = await Editor.start(test, { "main.py": source }, client);
    editor.source = source;
    await editor.open({ trace: editor.record("main.py") });
    return editor;
  }

  emit(name, event) {
    this.events.push(event);
    return super.emit(name, event);
  }

  path = (name) => path.join(this.folder, name);
  bodies = (name) => this.events.filter((it) => it?.event === name).map((it) => it.body);
  next = async (name) => (await once(this, name))[0].body;
  ask = async (command, args) => (await this.send(command, args)).body;

  write(name, content) {
    fs.mkdirSync(path.dirname(this.path(name)), { recursive: true });
    fs.writeFileSync(this.path(name), content);
  }

  ttd = (...args) => spawnSync(TTD, args, { cwd: this.folder, encoding: "utf8" });

  record(script, ...options) {
    const { stderr } = this.ttd("record", "-o", "run.ttd", "--python", python, ...options, script);
    assert.ok(fs.existsSync(this.path("run.ttd")), stderr);
    return this.path("run.ttd");
  }

  async open(args) {
    await Promise.all([this.next("initialized"), this.launchRequest(args)]);
    return (this.opening = await this.move("configurationDone"));
  }

  /** The `stopped` event that follows a request. */
  async move(command, args) {
    const request = this.send(command, { threadId: this.thread, ...args });
    const [stop] = await Promise.all([this.next("stopped"), request]);
    this.thread = stop.threadId;
    return stop;
  }

  command = (expression) => this.move("evaluate", { expression, context: "repl" });
  stack = async (threadId = this.thread) => (await this.ask("stackTrace", { threadId })).stackFrames;
  top = async () => (await this.stack()).find((frame) => frame.source);
  evaluate = (expression, context = "watch", frameId) => this.ask("evaluate", { expression, context, frameId });
  value = async (...args) => (await this.evaluate(...args)).result;

  async children({ variablesReference }, more) {
    return (await this.ask("variables", { variablesReference, ...more })).variables;
  }

  async scope(name, frame) {
    const { scopes } = await this.ask("scopes", { frameId: (frame ?? (await this.top())).id });
    return scopes.find((scope) => scope.name === name);
  }

  async locals(frame) {
    const variables = await this.children(await this.scope("Locals", frame));
    return Object.fromEntries(variables.map((variable) => [variable.name, variable]));
  }

  /** Each breakpoint is `at` some text of main.py. */
  async breakAt(...wanted) {
    const breakpoints = wanted.map(({ at, ...rest }) => ({ line: lineOf(this.source, at), ...rest }));
    const source = { path: this.path("main.py") };
    return (await this.ask("setBreakpoints", { source, breakpoints })).breakpoints;
  }

  /** An expression's value at each breakpoint that a repeated move meets. */
  async visit(command, expression) {
    const values = [];
    while ((await this.move(command)).hitBreakpointIds) values.push(await this.value(expression));
    return values.join(" ");
  }

  /** The output in a category since the last call. */
  printed(category) {
    const fresh = this.bodies("output").filter((it) => it.category === category && !it.seen);
    return fresh.map((it) => ((it.seen = true), it.output)).join("");
  }

  async untilPrinted(text) {
    while (!this.bodies("output").some((it) => it.output.includes(text))) await this.next("output");
  }
}
