// Connects VS Code's debugger to `ttd dap`, which does all of the work.

// biome-ignore-all lint/suspicious/noTemplateCurlyInString: VS Code fills in these variables.

import * as path from "node:path";
import * as vscode from "vscode";

import { findTtd, selectedPython } from "./environment";

const TYPE = "ttd";

async function launch(file: vscode.Uri, role: "trace" | "program"): Promise<boolean> {
  // VS Code would run a `${command:…}` in a configuration, and has no escape for it.
  if (file.fsPath.includes("${")) {
    await vscode.window.showErrorMessage("Rename the file: its path must not have ${ in it.");
    return false;
  }
  const name = path.basename(file.fsPath);
  const configuration = { type: TYPE, request: "launch", name, [role]: file.fsPath };
  return vscode.debug.startDebugging(vscode.workspace.getWorkspaceFolder(file), configuration);
}

async function openTrace(file?: vscode.Uri): Promise<void> {
  file ??= (await vscode.window.showOpenDialog({ filters: { Traces: ["ttd", "zip"] } }))?.[0];
  if (file) {
    await launch(file, "trace");
  }
}

async function recordFile(file = vscode.window.activeTextEditor?.document.uri): Promise<void> {
  const saved = file && (await vscode.workspace.openTextDocument(file));
  if (!saved || saved.isUntitled) {
    throw new Error("Save the Python file that you want to record, and make it the current one.");
  }
  await saved.save();
  await launch(saved.uri, "program");
}

async function stepBack(request: string): Promise<void> {
  const item = vscode.debug.activeStackItem;
  await item?.session.customRequest(request, { threadId: item.threadId });
}

/** What VS Code hands to a command in the menu of a variable. */
interface VariableContext {
  variable: { evaluateName: string };
}

async function ask(question: string, { variable }: VariableContext): Promise<void> {
  const frame = vscode.debug.activeStackItem;
  if (frame instanceof vscode.DebugStackFrame) {
    const line = `${question} ${variable.evaluateName}`;
    const request = { expression: `:${line}`, context: "repl", frameId: frame.frameId };
    const { result }: { result: string } = await frame.session.customRequest("evaluate", request);
    vscode.debug.activeDebugConsole.appendLine(`${line}\n${result}`);
    await vscode.commands.executeCommand("workbench.panel.repl.view.focus");
  }
}

const configurations: vscode.DebugConfigurationProvider = {
  async resolveDebugConfiguration(
    folder: vscode.WorkspaceFolder | undefined,
    given: vscode.DebugConfiguration,
  ): Promise<vscode.DebugConfiguration> {
    // With no launch.json, the configuration is empty.
    const currentFile = { type: TYPE, request: "launch", name: "Record", program: "${file}" };
    const configuration: vscode.DebugConfiguration = given.request ? given : currentFile;
    configuration.cwd ??= folder?.uri.fsPath ?? (configuration.program && "${fileDirname}");
    if (!configuration.trace) {
      configuration.python ??= await selectedPython(folder);
    }
    return configuration;
  },
};

const adapters: vscode.DebugAdapterDescriptorFactory = {
  async createDebugAdapterDescriptor({
    workspaceFolder: folder,
    configuration,
  }: vscode.DebugSession): Promise<vscode.DebugAdapterExecutable> {
    const ttd = await findTtd(folder, configuration.python ?? (await selectedPython(folder)));
    return new vscode.DebugAdapterExecutable(ttd, ["dap"], { cwd: folder?.uri.fsPath });
  },
};

/** Opening a trace as a file replays it, and leaves no tab behind. */
const traces: vscode.CustomReadonlyEditorProvider = {
  openCustomDocument: (uri: vscode.Uri): vscode.CustomDocument => ({ uri, dispose(): void {} }),
  resolveCustomEditor({ uri }: vscode.CustomDocument, panel: vscode.WebviewPanel): void {
    const close = (): void => panel.dispose();
    launch(uri, "trace").then(close, close);
  },
};

export function activate(context: vscode.ExtensionContext): void {
  const command = vscode.commands.registerCommand;
  context.subscriptions.push(
    vscode.debug.registerDebugConfigurationProvider(TYPE, configurations),
    vscode.debug.registerDebugAdapterDescriptorFactory(TYPE, adapters),
    vscode.window.registerCustomEditorProvider("ttd.trace", traces),
    command("ttd.openTrace", openTrace),
    command("ttd.recordFile", recordFile),
    command("ttd.stepBackInto", () => stepBack("ttd/stepBackInto")),
    command("ttd.stepBackOut", () => stepBack("ttd/stepBackOut")),
    command("ttd.why", (variable: VariableContext) => ask("why", variable)),
    command("ttd.history", (variable: VariableContext) => ask("history", variable)),
  );
}
