import assert from "node:assert/strict";
import test from "node:test";

import type { DebugProtocol as Dap } from "@vscode/debugprotocol";

import { Editor, lineOf, type Parent } from "./editor.ts";

const LOOP = `class Till:
    def add(self, i):
        self.total += i

def unused():
    return "never"

def main(turns):
    till, odd = Till(), [0]
    till.total = 0
    for i in range(turns):
        # each turn
        till.add(i)
        if i % 4 == 3:
            odd[0] = last = i
    return till

main(10)
`;
const HOT = "till.add(i)";

/** Checks the stops of a run forwards, and that those backwards mirror them. */
async function bothWays(editor: Editor, expression: string, expected: string) {
  assert.equal(await editor.visit("continue", expression), expected);
  assert.equal(
    await editor.visit("reverseContinue", expression),
    expected.split(" ").reverse().join(" "),
  );
}

test("lines and conditions", async (t) => {
  const editor = await Editor.of(t, LOOP);
  const [moved, dead, bad] = await editor.breakAt(
    { at: "# each turn", condition: "till.total > 20" },
    { at: "never" },
    { at: "return till", condition: "i +" },
  );
  assert.deepEqual([moved.verified, moved.line], [true, lineOf(LOOP, HOT)]);
  assert.deepEqual([dead.verified, bad.verified], [false, false]);
  assert.match(dead.message, /no code that ran/);
  await bothWays(editor, "i", "7 8 9");
  const [, kept] = await editor.breakAt(
    { at: "odd[0] =" },
    { at: "# each turn", condition: "till.total > 20" },
  );
  assert.equal(kept.id, moved.id);
  await editor.breakAt({ at: HOT, condition: "1 / (i - 2) > 5" });
  assert.equal((await editor.move("continue")).reason, "breakpoint");
  assert.match(editor.printed("console"), /condition failed: ZeroDivisionError/);
  await editor.breakAt();
  assert.equal(await editor.visit("continue", "i"), "");

  const elsewhere = { source: { path: editor.path("other.py") }, breakpoints: [{ line: 1 }] };
  const [foreign] = (await editor.ask("setBreakpoints", elsewhere)).breakpoints;
  assert.deepEqual(
    [foreign.verified, foreign.message],
    [false, "no code of this file is in the trace"],
  );
});

test("a hit count numbers the hits of the whole run", async (t) => {
  const editor = await Editor.of(t, LOOP);
  const cases = {
    3: "2",
    ">= 9": "8 9",
    ">8": "8 9",
    "<3": "0 1",
    "<= 1": "0",
    "% 4": "3 7",
    11: "",
  };
  for (const [hitCondition, expected] of Object.entries(cases)) {
    await editor.breakAt({ at: HOT, hitCondition });
    await bothWays(editor, "i", expected);
  }
  await editor.breakAt({ at: HOT, hitCondition: "2", condition: "i % 2" });
  await bothWays(editor, "i", "3");
  assert.match((await editor.breakAt({ at: HOT, hitCondition: "often" }))[0].message, /try 5/);
  await editor.value("break Till.add", "repl");
  const number = (await editor.value("break", "repl")).match(/\d+/)[0];
  assert.match(await editor.value(`hits ${number} 6`, "repl"), /on hit 6/);
  await editor.move("continue");
  assert.equal(await editor.value("i"), "5");
});

test("hit counts hold across chunks", async (t) => {
  const editor = await Editor.of(t, LOOP.replace("main(10)", "main(60_000)"));
  for (const [hitCondition, expected] of [
    ["%25000", "24999 49999"],
    ["59000", "58999"],
  ]) {
    await editor.breakAt({ at: HOT, hitCondition });
    await bothWays(editor, "i", expected);
  }
  await editor.breakAt({ at: HOT, logMessage: "{i}" });
  await editor.move("continue");
  assert.match(editor.printed("console"), /\] 999\nOnly 1000 messages/);
});

test("logpoints speak in the order of the move", async (t) => {
  const editor = await Editor.of(t, LOOP);
  await editor.breakAt(
    {
      at: HOT,
      logMessage: '{{turn}} {i:02} "{ {"a": till.total}["a"] }" {chr(27)}',
      hitCondition: "%5",
    },
    { at: "odd[0] =", logMessage: "{i=} {missing}", condition: "i > 5" },
  );
  const expected = [
    '{turn} 04 "6" \\x1b',
    "i=7 <there is no variable `missing`; `locals` lists them>",
    '{turn} 09 "36" \\x1b',
  ];
  const logged = () =>
    editor
      .printed("console")
      .trimEnd()
      .replaceAll(/^\[step \d+\] /gm, "")
      .split("\n");
  assert.match((await editor.move("continue")).description, /End/);
  assert.deepEqual(logged(), expected);
  await editor.move("reverseContinue");
  assert.deepEqual(logged(), expected.reverse());
  assert.equal((await editor.breakAt({ at: HOT, logMessage: "{i" }))[0].verified, false);
});

test("a logpoint says that its condition failed", async (t) => {
  const editor = await Editor.of(t, LOOP);
  await editor.breakAt({ at: HOT, logMessage: "{i}", condition: "missing" });
  await editor.move("continue");
  assert.match(
    editor.printed("console"),
    /\] 0 <its condition failed: there is no variable `missing`/,
  );
});

test("takes bare lines, from a client with a path format of its own", async (t) => {
  const editor = await Editor.of(t, "a = 1\nb = 2\nc = 3\n", { pathFormat: "native" });
  await editor.ask("setBreakpoints", { source: { path: editor.path("main.py") }, lines: [2] });
  assert.equal((await editor.move("continue")).reason, "breakpoint");
  assert.equal((await editor.top()).line, 2);
});

test("functions", async (t) => {
  const editor = await Editor.of(t, LOOP);
  const wanted = [{ name: "Till.add", condition: "i in (2, 5)" }, { name: "mian" }];
  const [found, misspelt] = (await editor.ask("setFunctionBreakpoints", { breakpoints: wanted }))
    .breakpoints;
  assert.match(misspelt.message, /did you mean `main`/);
  await bothWays(editor, "i", "2 5");
  const { reason, hitBreakpointIds } = await editor.move("continue");
  assert.deepEqual([reason, hitBreakpointIds], ["function breakpoint", [found.id]]);
  await editor.value("clear", "repl");
  const [{ breakpoint }] = editor.bodies("breakpoint");
  assert.deepEqual([breakpoint.id, breakpoint.verified], [found.id, false]);
});

test("exceptions", async (t) => {
  const editor = await Editor.of(
    t,
    `for kind in KeyError, OSError, IndexError:
    try:
        raise kind
    except Exception:
        pass
kind = None
1 / 0
`,
  );
  const set = (filters: string[], filterOptions?: Dap.ExceptionFilterOptions[]) =>
    editor.ask("setExceptionBreakpoints", { filters, filterOptions });
  await set(["raised"]);
  assert.equal((await editor.move("reverseContinue")).reason, "exception");
  const { exceptionId, breakMode } = await editor.ask("exceptionInfo", { threadId: editor.thread });
  assert.deepEqual([exceptionId, breakMode], ["IndexError", "always"]);
  await editor.command("goto start");
  await set([], [{ filterId: "raised", condition: "LookupError, TypeError" }]);
  await bothWays(editor, "kind.__name__", "'KeyError' 'IndexError'");
  for (const [condition, reason] of [
    ["ArithmeticError", "exception"],
    ["KeyError", "step"],
    ["", "exception"],
  ]) {
    await set([], [{ filterId: "uncaught", condition }]);
    assert.equal((await editor.move("continue")).reason, reason);
    await editor.command("goto start");
  }
  assert.deepEqual(
    (await set(["uncaught", "other"])).breakpoints.map((it) => it.verified),
    [true, false],
  );
});

test("data: a local, an attribute and an item", async (t) => {
  const editor = await Editor.of(t, LOOP);
  await editor.breakAt({ at: "return till" });
  await editor.move("continue");
  await editor.breakAt();
  const { till, odd } = await editor.locals();
  const info = ({ variablesReference }: Parent, name: string) =>
    editor.ask("dataBreakpointInfo", { variablesReference, name });
  const [local, attribute, item] = [
    await info(await editor.scope("Locals"), "last"),
    await info(till, "total"),
    await info(odd, "[0]"),
  ];
  assert.equal(attribute.description, "till.total");
  assert.equal((await info(till, "absent")).dataId, null);
  const watch = ({ dataId }: { dataId: string }) =>
    editor.ask("setDataBreakpoints", { breakpoints: [{ dataId }] });
  await watch(local);
  assert.equal(await editor.visit("reverseContinue", "i"), "7 3");
  await watch(item);
  assert.equal(await editor.visit("continue", "odd[0]"), "0 3 7");
  await watch(attribute);
  await editor.move("reverseContinue");
  assert.equal(await editor.value("self.total, i"), "(36, 9)");
});
