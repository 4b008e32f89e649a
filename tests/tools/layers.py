#!/usr/bin/env python3
"""Checks that the folders of each crate import one way, and prints the imports that do not.

A crate's root file lists its top-level modules in a table, and each may import only those above
it. Further down, a folder's own files and each of its subfolders must form no cycle. A name counts
where it is defined, whatever re-exports it passes through.
"""

import graphlib
import re
import sys
import tomllib
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path

RustPath = tuple[str, ...]

NOT_CODE = re.compile(
    r"""//[^\n]* | /\*.*?\*/ | \b[bc]?r(\#*)".*?"\1 | "(?:\\.|[^"\\])*" | '(?:\\.|[^'\\])'""",
    re.DOTALL | re.VERBOSE,
)
PIECE = re.compile(
    r"""(?P<public>\bpub(?:\([^)]*\))?\s+)?\buse\s+(?P<tree>[^;]+);
    | \bmod\s+(?P<inline>\w+)\s*\{ | (?P<brace>[{}]) | (?<![\w:.])(?P<path>\w+(?:::\w+)+)""",
    re.VERBOSE,
)
TABLE_ROW = re.compile(r"^//! \| \[?`(\w+)`\]? \|", re.MULTILINE)


@dataclass
class Module:
    file: Path
    # Each path with the module, perhaps an inline one, that it was written in.
    paths: list[tuple[RustPath, RustPath]] = field(default_factory=list)
    imported: dict[str, RustPath] = field(default_factory=dict)
    globs: list[RustPath] = field(default_factory=list)
    code: str = ""


def leaves(tree: str) -> Iterator[tuple[RustPath, str]]:
    """Each path in a `use` tree, with the name that it gets."""
    prefixes: list[RustPath] = [()]
    for text, end in re.findall(r"([^{},]*)([{},]|$)", tree):
        written, _, alias = " ".join(text.split()).partition(" as ")
        path = (*prefixes[-1], *filter(None, written.split("::")))
        if end == "{":
            prefixes.append(path)
        elif written:
            path = path[:-1] if path[-1] == "self" else path
            yield path, alias or path[-1]
        if end == "}":
            prefixes.pop()


def read(file: Path, name: RustPath) -> Module:
    module = Module(file, code=NOT_CODE.sub(" ", file.read_text(encoding="utf-8")))
    scopes = [name]
    for piece in PIECE.finditer(module.code):
        if piece["tree"]:
            for path, alias in leaves(piece["tree"]):
                rest = module.code[: piece.start()] + module.code[piece.end() :]
                is_passed_on = piece["public"] and not re.search(rf"\b{re.escape(alias)}\b", rest)
                if not is_passed_on or file.stem not in ("lib", "mod") or path[0] == "crate":
                    module.paths.append((scopes[-1], path))
                if scopes[-1] == name and alias == "*":
                    module.globs.append(path[:-1])
                elif scopes[-1] == name:
                    module.imported[alias] = path
        elif piece["inline"]:
            scopes.append((*scopes[-1], piece["inline"]))
        elif piece["brace"] == "{":
            scopes.append(scopes[-1])
        elif piece["brace"]:
            scopes.pop()
        else:
            module.paths.append((scopes[-1], tuple(piece["path"].split("::"))))
    return module


class Crate:
    def __init__(self, source: Path) -> None:
        self.source = source
        self.modules: dict[RustPath, Module] = {}
        for file in sorted(source.rglob("*.rs")):
            parts = file.relative_to(source).with_suffix("").parts
            name = parts[:-1] if parts[-1] == "mod" or parts in [("lib",), ("main",)] else parts
            self.modules[name] = read(file, name)

    def definer(self, scope: RustPath, path: RustPath, depth: int = 0) -> RustPath:
        """The module that defines `path`; `scope` itself for a name from outside the crate."""
        for index, part in enumerate(path):
            module = self.modules.get(scope)
            if part == "crate":
                scope = ()
            elif part == "super":
                scope = scope[:-1]
            elif (*scope, part) in self.modules:
                scope = (*scope, part)
            elif part == "self":
                pass
            elif module and depth < 8:
                return self.through_imports(scope, path[index:], depth + 1)
            else:
                break
        return scope

    def through_imports(self, scope: RustPath, path: RustPath, depth: int) -> RustPath:
        module = self.modules[scope]
        if path[0] in module.imported and module.imported[path[0]][0] != path[0]:
            return self.definer(scope, module.imported[path[0]] + path[1:], depth)
        for glob in module.globs:
            other = self.modules.get(self.definer(scope, glob, depth + 8))
            if other and other is not module and re.search(rf"pub[\w ()]* {path[0]}\b", other.code):
                return self.definer(scope, glob + path, depth)
        return scope

    def imports(self) -> Iterator[tuple[Path, Path, str]]:
        """Each file with a file that it imports from, and the path that says so."""
        for module in self.modules.values():
            for scope, path in module.paths:
                target = self.modules.get(self.definer(scope, tuple(filter("*".__ne__, path))))
                if target and target is not module:
                    user, used = (it.file.relative_to(self.source) for it in (module, target))
                    yield user, used, "::".join(path)

    def against_the_order(self) -> Iterator[str]:
        root = self.modules[()].file
        tops = {name[0] for name in self.modules if name}
        order = TABLE_ROW.findall(root.read_text(encoding="utf-8"))
        for name in sorted(tops.symmetric_difference(order)):
            yield f"{root.name}: `{name}` must be both a module and a row of the table"
        rank = {name: index for index, name in enumerate([*order, root.stem])}
        for user, used, path in self.imports():
            low, high = (rank.get(Path(file.parts[0]).stem) for file in (user, used))
            if low is not None and high is not None and low < high:
                yield f"{user}: `{path}` is from {used}, which comes later in the order"

    def cycles(self) -> Iterator[str]:
        # For each folder, the imports between its subfolders and its own files.
        graphs: dict[Path, dict[Path, dict[Path, str]]] = defaultdict(lambda: defaultdict(dict))
        for user, used, path in self.imports():
            folder = next(it for it in user.parents if used.is_relative_to(it))
            start, end = (
                folder.joinpath(*it.parent.relative_to(folder).parts[:1]) for it in (user, used)
            )
            if start != end and folder.parts:
                graphs[folder][start].setdefault(end, f"{user} imports `{path}`")
        for graph in graphs.values():
            try:
                graphlib.TopologicalSorter(graph).prepare()
            except graphlib.CycleError as error:
                yield "a cycle: " + "; ".join(graph[b][a] for a, b in pairwise(error.args[1]))


def faults(source: Path) -> list[str]:
    crate = Crate(source)
    return list(dict.fromkeys([*crate.against_the_order(), *crate.cycles()]))


def sources(project: Path) -> list[Path]:
    manifest = tomllib.loads((project / "Cargo.toml").read_text(encoding="utf-8"))
    return [project / member / "src" for member in manifest["workspace"]["members"]]


def main() -> int:
    project = Path(__file__).resolve().parents[2]
    found = [(source, fault) for source in sources(project) for fault in faults(source)]
    for source, fault in found:
        print(f"{source.relative_to(project)}/ {fault}")
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
