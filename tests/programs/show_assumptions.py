"""Prints what the recorder assumes about this interpreter."""

import json
import sysconfig

from load_extension import recorder

offsets, opcodes = recorder.assumptions()
print(json.dumps({"offsets": offsets, "opcodes": opcodes, "include": sysconfig.get_path("include")}))
