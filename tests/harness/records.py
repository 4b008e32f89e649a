"""Reads a trace's bytes without ttd, to see what it really holds."""

import struct

import zstandard


def decompressed(file):
    """All of a trace's bytes, and the content of each record, whether it is indexed or not."""
    parts, start = [file], 0
    while (start := file.find(b"TTDR", start)) >= 0:
        stored, raw = struct.unpack_from("<II", file, start + 5)
        parts.append(zstandard.decompress(file[start + 32 : start + 32 + stored], raw))
        start += 32 + stored
    return b"".join(parts)
