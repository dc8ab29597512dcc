"""Objects made in memory. They reach the disk only when git is about to run, and then in bulk.

The pack is written by hand because that is nine times cheaper than dulwich, and thirteen times cheaper than
`git hash-object --stdin-paths`, for the 1,500 trees and commits of 200 XLA commits.
"""

from __future__ import annotations

import contextlib
import hashlib
import os
import struct
import zlib
from bisect import bisect_right
from itertools import accumulate
from pathlib import Path

_PACK_TYPES = {"commit": 1, "tree": 2, "blob": 3}
# A pack is cheaper to write than a file each, but every later git process has to open it.
_MANY = 12


class Unwritten:
    def __init__(self, folder: Path, object_format: str) -> None:
        self.folder, self._object_format = folder, object_format
        self.size = 0
        self._waiting: dict[str, tuple[str, bytes]] = {}
        self._written: set[str] = set()

    def get(self, oid: str) -> tuple[str, bytes] | None:
        return self._waiting.get(oid)

    def add(self, kind: str, data: bytes) -> str:
        oid = hashlib.new(self._object_format, _with_header(kind, data)).hexdigest()
        if oid not in self._written and oid not in self._waiting:
            self._waiting[oid] = kind, data
            self.size += len(data)
        return oid

    def flush(self) -> None:
        if len(self._waiting) >= _MANY:
            self._write_pack()
        else:
            for oid, (kind, data) in self._waiting.items():
                with contextlib.suppress(FileExistsError):
                    os.mkdir(f"{self.folder}/{oid[:2]}")
                with open(f"{self.folder}/{oid[:2]}/{oid[2:]}", "wb") as file:
                    file.write(zlib.compress(_with_header(kind, data), 0))
        self._written.update(self._waiting)
        self._waiting, self.size = {}, 0

    def _write_pack(self) -> None:
        """Writes a pack and its index, both of version 2: see `git help format-pack`."""
        oids = sorted(self._waiting)
        records = [_pack_record(*self._waiting[oid]) for oid in oids]
        header = b"PACK" + struct.pack(">II", 2, len(oids))
        pack = b"".join([header, *records])
        checksum = hashlib.new(self._object_format, pack).digest()
        first_bytes = bytes(int(oid[:2], 16) for oid in oids)
        index = b"".join(
            [
                b"\377tOc"
                + struct.pack(">257I", 2, *(bisect_right(first_bytes, byte) for byte in range(256))),
                bytes.fromhex("".join(oids)),
                struct.pack(f">{len(oids)}I", *map(zlib.crc32, records)),
                struct.pack(f">{len(oids)}I", *accumulate(map(len, records[:-1]), initial=len(header))),
                checksum,
            ]
        )
        name = self.folder / "pack" / f"pack-{checksum.hex()}"
        with name.with_suffix(".pack").open("wb") as file:
            file.writelines([pack, checksum])
        name.with_suffix(".idx").write_bytes(index + hashlib.new(self._object_format, index).digest())


def _pack_record(kind: str, data: bytes) -> bytes:
    # The type and the size, seven bits at a time, with the top bit set while more follow.
    prefix, rest = [_PACK_TYPES[kind] << 4 | len(data) & 15], len(data) >> 4
    while rest:
        prefix[-1] |= 128
        prefix.append(rest & 127)
        rest >>= 7
    return bytes(prefix) + zlib.compress(data, 0)


def _with_header(kind: str, data: bytes) -> bytes:
    return b"%s %d\0%s" % (kind.encode(), len(data), data)
