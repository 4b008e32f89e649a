"""Loads `ttd._recorder` from the path in the first argument."""

import importlib.machinery
import importlib.util
import sys

loader = importlib.machinery.ExtensionFileLoader("ttd._recorder", sys.argv[1])
recorder = importlib.util.module_from_spec(importlib.util.spec_from_loader(loader.name, loader))
loader.exec_module(recorder)
