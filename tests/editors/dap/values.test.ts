import assert from "node:assert/strict";
import test from "node:test";

import type { DebugProtocol as Dap } from "@vscode/debugprotocol";

import { CHECKOUT, Editor, lineOf, type Parent, python } from "./editor.ts";

const rows = (variables: Dap.Variable[]) =>
  variables.map(({ name, value }) => `${name}=${value}`).join(" ");

test("pages items and attributes", async (t) => {
  const editor = await Editor.of(
    t,
    `class Bag(list):
    pass
shadowed = [1]
def main(shadowed):
    bag = Bag(range(0, 3000, 2))
    bag.owner = {"name": "tea"}
    breakpoint()
    return bag
main(2)
`,
  );
  await editor.move("next");
  const { bag } = await editor.locals();
  assert.deepEqual([bag.type, bag.indexedVariables, bag.namedVariables], ["Bag", 1500, 1]);
  assert.equal(
    rows(await editor.children(bag, { filter: "indexed", start: 1498, count: 100 })),
    "[1498]=2996 [1499]=2998",
  );
  assert.equal((await editor.children(bag)).length, 1501);
  const [owner] = await editor.children(bag, { filter: "named" });
  const [name] = await editor.children(owner);
  assert.equal(await editor.value(name.evaluateName), "'tea'");

  const hidden = (await editor.children(await editor.scope("Globals"))).find(
    (it) => it.name === "shadowed",
  );
  assert.deepEqual([hidden.value, hidden.evaluateName], ["[1]", undefined]);
  const computed = await editor.children(await editor.evaluate("bag[:2] + [bag.owner]"));
  assert.equal(rows(computed), "[0]=0 [1]=2 [2]={'name': 'tea'}");
  assert.equal(await editor.value(computed[1].evaluateName), "2");
  assert.match(await editor.value("bag[:]", "hover"), /\.\.\.\]$/);
  assert.match(await editor.value("bag[:]", "clipboard"), /2996, 2998\]$/);
  assert.equal(editor.capabilities.supportsSetVariable, undefined);

  await editor.move("stepBack");
  await assert.rejects(editor.children(bag), /no variable \d+ at this stop/);
});

test("only what an expression selects has an evaluateName", async (t) => {
  const editor = await Editor.of(
    t,
    `import types
o = types.SimpleNamespace(**{"a-b": 1, "class": 2, "é": 3})
password = "hunter2-" + "x9Qz71LmPw"
d = {float("nan"): 1, (float("inf"),): 2, password: 3, (1.5, "k"): 4}
breakpoint()
`,
  );
  const { o, d } = await editor.locals();
  const selectors = async (of: Parent) => (await editor.children(of)).map((it) => it.evaluateName);
  assert.deepEqual(await selectors(o), [undefined, undefined, "o.é"]);
  assert.deepEqual(await selectors(d), [undefined, undefined, undefined, "d[(1.5, 'k')]"]);
});

test("opens arrays, cells and the views of a cut dict", async (t) => {
  const source = `import array, types
typed, cell, big = array.array("i", [4, 5]), types.CellType(7), dict.fromkeys(range(52))
breakpoint()
`;
  const editor = await Editor.start(t, { "main.py": source });
  await editor.open({ trace: editor.record("main.py", "--max-items", "50") });
  const { typed, cell } = await editor.locals();
  assert.equal(rows(await editor.children(typed)), "[0]=4 [1]=5 typecode='i'");
  assert.equal(rows(await editor.children(cell)), "cell_contents=7");
  const keys = await editor.children(await editor.evaluate("big.keys()"));
  assert.equal(rows(keys.slice(49)), "[49]=49 ...=<2 more not recorded>");
});

test("marks show in values", async (t) => {
  const source = `many = list(range(6020))
password = "hunter2-" + "x9Qz71LmPw"
pile = list(range(5000))
import ctypes
ctypes.pythonapi.PyList_Reverse(ctypes.c_void_p(id(pile)))
breakpoint()
`;
  const editor = await Editor.start(t, { "main.py": source });
  // With no allowance, a change that C code makes through an address is found late.
  const env = { TTD_ALLOWANCE_PERCENT: "0" };
  await editor.open({ program: "main.py", python, env, recordArgs: ["--max-items", "6000"] });
  const { many, password, pile } = await editor.locals();
  assert.match(many.value, /<20 more not recorded>/);
  assert.equal(
    rows(await editor.children(many, { filter: "named" })),
    "...=<20 more not recorded>",
  );
  assert.match(password.value, /<redacted:\d+>/);
  assert.match(pile.value, /<uncertain>/);
  assert.match((await editor.children(pile))[0].value, /<uncertain>/);
  editor.source = source;
  await editor.breakAt({ at: "breakpoint()", logMessage: "here", condition: "len(pile)" });
  await editor.command("goto 0");
  await editor.move("continue");
  assert.match(editor.printed("console"), /here <its condition rests on an uncertain value>/);
  await editor.breakAt({ at: "breakpoint()", condition: "not pile" });
  await editor.command("goto 0");
  await editor.move("continue");
  assert.match(editor.printed("console"), /may have missed a stop: a value is uncertain at step/);
});

test("the console takes expressions and commands", async (t) => {
  const editor = await Editor.of(t, CHECKOUT);
  const ask = (text: string) => editor.value(text, "repl");
  assert.equal(await ask("due - order.paid"), "-440");
  assert.ok((await editor.evaluate("p order", "repl")).variablesReference > 0);
  assert.match(await ask("history CATALOGUE['teapot']"), /2200.*1760/s);
  assert.match(await ask("find 1760"), /main.py:20 +dict\['teapot'\]/);
  const main = (await editor.stack())[1];
  assert.match(await editor.value("locals", "repl", main.id), /^orders = /);
  const link = (await ask("why due")).match(/^#(\d+).*\n.*\* 80/m)[1];
  assert.equal((await editor.command(`goto #${link}`)).reason, "goto");
  assert.equal((await editor.top()).line, lineOf(CHECKOUT, "* 80"));
  assert.match((await editor.command("goto 3")).description, /^Step 3/);
  await assert.rejects(ask("histroy due"), /did you mean `history`/);
  await assert.rejects(ask("nowhere"), /nowhere/);
  await assert.rejects(editor.value("where", "watch"), /where/);
  await Promise.all([editor.next("terminated"), ask("quit")]);
});

test("a variable hides a command, unless a colon comes first", async (t) => {
  const editor = await Editor.of(t, "n = 5\nbreakpoint()\nn = 6\nn = 7\nn = 8\nn = 9\n");
  assert.equal(await editor.value("n", "repl"), "5");
  assert.equal(await editor.value("n - 1", "repl"), "4");
  for (const [command, line] of [
    [":n", 3],
    ["s", 4],
    ["n 2", 6],
  ] as const) {
    await editor.command(command);
    assert.equal((await editor.top()).line, line);
  }
});

test("completes names and commands", async (t) => {
  const editor = await Editor.of(t, CHECKOUT);
  const complete = async (text: string, column = text.length + 1) =>
    (await editor.ask("completions", { text, column })).targets.map(
      (it) => `${it.label}@${it.start}+${it.length}`,
    );
  assert.deepEqual(await complete("'😀' + order.cu"), ["order.customer@8+8"]);
  assert.deepEqual(await complete("why du + 1", 7), ["due@5+2"]);
  assert.deepEqual(await complete("hist"), ["history@1+4"]);
  assert.deepEqual(await complete("goto cr"), ["crash@6+2"]);
  assert.deepEqual(await complete("ord"), ["order@1+3"]);
});
