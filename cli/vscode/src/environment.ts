// Finds the interpreter that the user has selected, and the `ttd` command.

import { constants } from "node:fs";
import { access } from "node:fs/promises";
import * as path from "node:path";
import * as vscode from "vscode";

interface PythonExtension {
  environments: {
    getActiveEnvironmentPath(resource?: vscode.Uri): { path: string };
    resolveEnvironment(environment: {
      path: string;
    }): Promise<{ executable: { uri?: vscode.Uri } } | undefined>;
  };
}

/** Undefined without Microsoft's Python extension; `ttd record` then chooses. */
export async function selectedPython(folder?: vscode.WorkspaceFolder): Promise<string | undefined> {
  const extension = vscode.extensions.getExtension<PythonExtension>("ms-python.python");
  const environments = (await extension?.activate())?.environments;
  const selected = environments?.getActiveEnvironmentPath(folder?.uri);
  return selected && (await environments?.resolveEnvironment(selected))?.executable.uri?.fsPath;
}

function canRun(file: string): Promise<boolean> {
  return access(file, constants.X_OK).then(
    () => true,
    () => false,
  );
}

export async function findTtd(folder?: vscode.WorkspaceFolder, python?: string): Promise<string> {
  const setting = vscode.workspace.getConfiguration("ttd", folder).get<string>("path");
  const folders = [path.dirname(python ?? ""), ...(process.env.PATH ?? "").split(path.delimiter)];
  const candidates = setting?.includes(path.sep)
    ? [path.resolve(folder?.uri.fsPath ?? "", setting)]
    : folders.filter(path.isAbsolute).map((place) => path.join(place, setting || "ttd"));
  for (const candidate of candidates) {
    if (await canRun(candidate)) {
      return candidate;
    }
  }
  throw new Error(
    setting
      ? `The setting ttd.path names ${setting}, which cannot be run.`
      : "The ttd command was not found. Install ttd-debugger, or give its path in the setting ttd.path.",
  );
}
