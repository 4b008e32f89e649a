import ast
import copy
import difflib
import fractions
import inspect
import json
import pprint
import statistics
import textwrap
import tomllib

SOURCE = inspect.getsource(textwrap)
SETTINGS = "".join(f'[server{n}]\nport = {n}\nnames = ["a", "b"]\n' for n in range(200))


def use_libraries():
    rewritten = ast.unparse(ast.parse(SOURCE))
    changes = list(difflib.unified_diff(SOURCE.splitlines(), rewritten.splitlines()))
    settings = copy.deepcopy(tomllib.loads(SETTINGS))
    shown = pprint.pformat(json.loads(json.dumps(settings, indent=2)))
    spread = statistics.variance(map(fractions.Fraction, range(2000)))
    return len(changes), len(textwrap.wrap(shown)), spread
