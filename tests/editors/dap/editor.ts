// Drives `ttd dap` as an editor does. TTD names the binary, and TTD_PYTHON the interpreter.

import assert from "node:assert/strict";
import { type ChildProcess, spawnSync } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import type { TestContext } from "node:test";

import { DebugClient } from "@vscode/debugadapter-testsupport";
import type { DebugProtocol as Dap } from "@vscode/debugprotocol";

export const { TTD, TTD_PYTHON: python } = process.env;
export const CHECKOUT = fs.readFileSync(
  new URL("../../../samples/checkout.py", import.meta.url),
  "utf8",
);

interface Responses {
  completions: Dap.CompletionsResponse;
  dataBreakpointInfo: Dap.DataBreakpointInfoResponse;
  evaluate: Dap.EvaluateResponse;
  exceptionInfo: Dap.ExceptionInfoResponse;
  gotoTargets: Dap.GotoTargetsResponse;
  initialize: Dap.InitializeResponse;
  loadedSources: Dap.LoadedSourcesResponse;
  scopes: Dap.ScopesResponse;
  setBreakpoints: Dap.SetBreakpointsResponse;
  setDataBreakpoints: Dap.SetDataBreakpointsResponse;
  setExceptionBreakpoints: Dap.SetExceptionBreakpointsResponse;
  setFunctionBreakpoints: Dap.SetFunctionBreakpointsResponse;
  source: Dap.SourceResponse;
  stackTrace: Dap.StackTraceResponse;
  threads: Dap.ThreadsResponse;
  variables: Dap.VariablesResponse;
}

interface Events {
  breakpoint: Dap.BreakpointEvent;
  initialized: Dap.InitializedEvent;
  output: Dap.OutputEvent;
  progressEnd: Dap.ProgressEndEvent;
  progressStart: Dap.ProgressStartEvent;
  stopped: Dap.StoppedEvent;
  terminated: Dap.TerminatedEvent;
}

type Client = Partial<Dap.InitializeRequestArguments>;
type Content = string | Buffer;
type Stop = Dap.StoppedEvent["body"];
/** A breakpoint `at` some text of main.py. */
type Wanted = Omit<Dap.SourceBreakpoint, "line"> & { at: string };
/** A scope, a variable or a result. */
export type Parent = { variablesReference: number };

export function lineOf(source: string, text: string): number {
  const index = source.split("\n").findIndex((line) => line.includes(text));
  assert.notEqual(index, -1, text);
  return index + 1;
}

export class Editor extends DebugClient {
  adapter: ChildProcess;
  capabilities: Dap.Capabilities;
  folder: string;
  /** The stop at which the trace opened. */
  opening: Stop;
  /** The text of main.py. */
  source: string;
  /** The thread that stopped last. */
  thread: number;
  #events: Dap.Event[] = [];
  #read = new Set<Dap.OutputEvent["body"]>();

  /** An initialized adapter, and a folder that holds `files`. */
  static async start(
    test: TestContext,
    files: Record<string, Content> = {},
    client: Client = {},
  ): Promise<Editor> {
    const folder = fs.realpathSync(fs.mkdtempSync(path.join(os.tmpdir(), "ttd-dap-")));
    const editor = new Editor(TTD, "dap", "ttd", { cwd: folder }, true);
    editor.folder = folder;
    for (const [name, content] of Object.entries(files)) editor.write(name, content);
    await editor.start();
    // The client has no public way to its process.
    editor.adapter = Reflect.get(editor, "_adapterProcess");
    const exited = once(editor.adapter, "exit");
    test.after(async () => {
      editor.adapter.stdin.end();
      const [status] = await exited;
      fs.rmSync(folder, { recursive: true });
      assert.equal(status, 0);
    });
    editor.capabilities = await editor.ask("initialize", { adapterID: "ttd", ...client });
    return editor;
  }

  /** Records `source` as main.py, and opens the trace. */
  static async of(test: TestContext, source: string, client: Client = {}): Promise<Editor> {
    const editor = await Editor.start(test, { "main.py": source }, client);
    editor.source = source;
    await editor.open({ trace: editor.record("main.py") });
    return editor;
  }

  override emit(name: string | symbol, event?: Dap.Event): boolean {
    this.#events.push(event);
    return super.emit(name, event);
  }

  path = (name: string) => path.join(this.folder, name);
  ttd = (...args: string[]) => spawnSync(TTD, args, { cwd: this.folder, encoding: "utf8" });

  bodies<Name extends keyof Events>(name: Name): Events[Name]["body"][] {
    return this.#events.filter((it) => it?.event === name).map((it) => it.body);
  }

  async next<Name extends keyof Events>(name: Name): Promise<Events[Name]["body"]> {
    return (await once(this, name))[0].body;
  }

  async ask<Name extends keyof Responses>(
    command: Name,
    args?: object,
  ): Promise<Responses[Name]["body"]> {
    return (await this.send(command, args)).body;
  }

  /** The protocol's type lacks the arguments that are ttd's own. */
  override launchRequest(args: object): Promise<Dap.LaunchResponse> {
    return super.launchRequest(args);
  }

  write(name: string, content: Content): void {
    fs.mkdirSync(path.dirname(this.path(name)), { recursive: true });
    fs.writeFileSync(this.path(name), content);
  }

  record(script: string, ...options: string[]): string {
    const { stderr } = this.ttd("record", "-o", "run.ttd", "--python", python, ...options, script);
    assert.ok(fs.existsSync(this.path("run.ttd")), stderr);
    return this.path("run.ttd");
  }

  async open(args: object): Promise<Stop> {
    await Promise.all([this.next("initialized"), this.launchRequest(args)]);
    this.opening = await this.move("configurationDone");
    return this.opening;
  }

  /** The `stopped` event that follows a request. */
  async move(command: string, args?: object): Promise<Stop> {
    const request = this.send(command, { threadId: this.thread, ...args });
    const [stop] = await Promise.all([this.next("stopped"), request]);
    this.thread = stop.threadId;
    return stop;
  }

  command = (expression: string) => this.move("evaluate", { expression, context: "repl" });
  stack = async (threadId = this.thread) =>
    (await this.ask("stackTrace", { threadId })).stackFrames;
  top = async () => (await this.stack()).find((frame) => frame.source);
  evaluate = (expression: string, context = "watch", frameId?: number) =>
    this.ask("evaluate", { expression, context, frameId });
  value = async (...args: Parameters<Editor["evaluate"]>) => (await this.evaluate(...args)).result;

  async children(
    { variablesReference }: Parent,
    more?: Partial<Dap.VariablesArguments>,
  ): Promise<Dap.Variable[]> {
    return (await this.ask("variables", { variablesReference, ...more })).variables;
  }

  async scope(name: string, frame?: Dap.StackFrame): Promise<Dap.Scope> {
    const { scopes } = await this.ask("scopes", { frameId: (frame ?? (await this.top())).id });
    return scopes.find((scope) => scope.name === name);
  }

  async locals(frame?: Dap.StackFrame): Promise<Record<string, Dap.Variable>> {
    const variables = await this.children(await this.scope("Locals", frame));
    return Object.fromEntries(variables.map((variable) => [variable.name, variable]));
  }

  async breakAt(...wanted: Wanted[]): Promise<Dap.Breakpoint[]> {
    const breakpoints = wanted.map(({ at, ...rest }) => ({
      line: lineOf(this.source, at),
      ...rest,
    }));
    const source = { path: this.path("main.py") };
    return (await this.ask("setBreakpoints", { source, breakpoints })).breakpoints;
  }

  /** An expression's value at each breakpoint that a repeated move meets. */
  async visit(command: string, expression: string): Promise<string> {
    const values: string[] = [];
    while ((await this.move(command)).hitBreakpointIds) values.push(await this.value(expression));
    return values.join(" ");
  }

  /** The output in a category since the last call. */
  printed(category: string): string {
    const fresh = this.bodies("output").filter(
      (it) => it.category === category && !this.#read.has(it),
    );
    for (const it of fresh) this.#read.add(it);
    return fresh.map((it) => it.output).join("");
  }

  async untilPrinted(text: string): Promise<void> {
    while (!this.bodies("output").some((it) => it.output.includes(text))) await this.next("output");
  }
}
