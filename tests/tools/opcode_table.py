"""Print this interpreter's table for format/src/bytecode/opcodes, whose `Row` explains it."""

import dis
import opcode
import sys

VERSION = sys.version_info[:2]


def choice(texts, shift=0):
    return f"choice {shift} {';'.join(texts)}"


def name_forms(name):
    """How a name reads for each value of the flag bits below its index."""
    pushed = "NULL" if name == "LOAD_GLOBAL" else "NULL|self"
    forms = ["{}", f"{{}} + {pushed}" if VERSION >= (3, 13) else f"{pushed} + {{}}"]
    if name == "LOAD_GLOBAL" or (name == "LOAD_ATTR" and VERSION >= (3, 12)):
        return forms
    if name == "LOAD_SUPER_ATTR":
        return forms * 2
    if name == "IMPORT_NAME" and VERSION >= (3, 15):
        return ["{}", "{} + lazy", "{} + eager", "{} + lazy"]
    return ["{}"]


def argument(name, number):
    if not (number in opcode.hasarg if VERSION >= (3, 12) else number >= opcode.HAVE_ARGUMENT):
        return "-"
    if number in opcode.hasconst and (name, VERSION) != ("KW_NAMES", (3, 11)):
        return "constant"
    if number in opcode.hasname:
        forms = name_forms(name)
        return f"name {len(forms).bit_length() - 1} {';'.join(forms)}"
    if number in opcode.haslocal + opcode.hasfree:
        return "slots" if name.count("_FAST") == 2 else "slot"
    match name:
        case "COMPARE_OP" if VERSION >= (3, 13):
            return choice([form for op in opcode.cmp_op for form in (op, f"bool({op})")], 4)
        case "COMPARE_OP":
            return choice(opcode.cmp_op, 4 if VERSION >= (3, 12) else 0)
        case "BINARY_OP":
            return choice(symbol for _, symbol in opcode._nb_ops)
        case "FORMAT_VALUE":
            names = [text for _, text in dis.FORMAT_VALUE_CONVERTERS]
            return choice(names + [f"{text}, with format".lstrip(", ") for text in names])
        case "CONVERT_VALUE":
            return choice(["", "str", "repr", "ascii"])
        case "MAKE_FUNCTION":
            return f"flags 0 {';'.join(dis.MAKE_FUNCTION_FLAGS)}"
        case "SET_FUNCTION_ATTRIBUTE":
            return f"flags 0 {';'.join(dis.FUNCTION_ATTR_FLAGS)}"
        case "CALL_INTRINSIC_1":
            return choice(opcode._intrinsic_1_descs)
        case "CALL_INTRINSIC_2":
            return choice(opcode._intrinsic_2_descs)
        case "LOAD_COMMON_CONSTANT":
            common = opcode._common_constants
            return choice(it.__name__ if isinstance(it, type) else repr(it) for it in common)
        case "LOAD_SPECIAL":
            return choice(opcode._special_method_names)
        case "IS_OP" if VERSION >= (3, 14):
            return choice(["is", "is not"])
        case "CONTAINS_OP" if VERSION >= (3, 14):
            return choice(["in", "not in"])
    return "number"


for name, number in sorted(opcode.opmap.items(), key=lambda pair: pair[1]):
    if number > 255 or name.startswith("INSTRUMENTED_"):
        continue
    sizes = opcode._inline_cache_entries
    caches = sizes[number] if isinstance(sizes, list) else sizes.get(name, 0)
    jump = "-"
    if number in opcode.hasjrel:
        jump = "back" if "BACKWARD" in name or name == "END_ASYNC_FOR" else "forward"
    print(number, name, caches, jump, argument(name, number))
