"""Print this interpreter's table for recorder/src/cpython/opcodes: number, name, caches, jump."""

import opcode

for name, number in sorted(opcode.opmap.items(), key=lambda pair: pair[1]):
    if number > 255 or name.startswith("INSTRUMENTED_"):
        continue
    sizes = opcode._inline_cache_entries
    caches = sizes[number] if isinstance(sizes, list) else sizes.get(name, 0)
    jump = "-"
    if number in opcode.hasjrel:
        jump = "back" if "BACKWARD" in name or name == "END_ASYNC_FOR" else "forward"
    print(number, name, caches, jump)
