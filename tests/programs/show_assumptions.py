"""Prints what the recorder assumes about this interpreter."""

import json
import sysconfig

from load_extension import recorder

offsets, opcodes = recorder.assumptions()
include = sysconfig.get_path("include")
print(json.dumps({"offsets": offsets, "opcodes": opcodes, "include": include}))
