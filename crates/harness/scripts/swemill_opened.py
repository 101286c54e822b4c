"""Tells whether any process opens a source file. A program that opens none cannot reach an edit."""

from __future__ import annotations

import ctypes
import os
import re
import struct
from contextlib import suppress

IN_OPEN, IN_Q_OVERFLOW = 0x20, 0x4000
EVENT = struct.Struct("iIII")
# That of a source, or of its bytecode.
SUFFIX = re.compile(r"\.py$|\.[a-z]+-?\d.*\.pyc$")
# Held here, since tests replace these.
OPEN, READ, CLOSE = os.open, os.read, os.close


class Opened:
    """Watches from now on. Raises OSError if it could miss a file."""

    def __init__(self, sources: set[str]) -> None:
        self.sources = sources
        self.folders: dict[int, str] = {}
        libc = ctypes.CDLL(None)
        self.events = libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)
        for folder in {os.path.dirname(it) for it in sources}:
            # An import that finds bytecode does not open the source.
            for watched in [folder, *filter(os.path.isdir, [f"{folder}/__pycache__"])]:
                watch = libc.inotify_add_watch(self.events, os.fsencode(watched), IN_OPEN)
                if watch < 0:
                    raise OSError("the folder cannot be watched")
                self.folders[watch] = folder
        CLOSE(OPEN(min(sources, default=""), os.O_RDONLY))
        if not self.has_seen_source() or "PYTHONPYCACHEPREFIX" in os.environ:
            raise OSError("an import would not be seen")

    def has_seen_source(self) -> bool:
        """Since the last call."""
        has_seen = False
        with suppress(BlockingIOError):
            while True:
                events, at = READ(self.events, 1 << 16), 0
                while at < len(events):
                    watch, mask, _, size = EVENT.unpack_from(events, at)
                    at += EVENT.size + size
                    name = os.fsdecode(events[at - size : at]).rstrip("\0")
                    stem = SUFFIX.sub("", name)
                    is_source = f"{self.folders.get(watch)}/{stem}.py" in self.sources
                    has_seen = has_seen or is_source or bool(mask & IN_Q_OVERFLOW)
        return has_seen
