"""Keeps the files and processes of a sandbox alike for one request after another."""

from __future__ import annotations

import contextlib
import os
import shutil
import signal
import stat
import zlib
from typing import Iterator

from swemill_pytest import ROOT

WRITABLE = (ROOT, "/tmp", "/root", "/dev/shm")
# In bytes: the largest file that can be put back, and all of them together.
LARGEST, KEPT = 1 << 20, 16 << 20


def read_bytes(path: str) -> bytes:
    with open(path, "rb") as file:
        return file.read()


def files_below(folder: str) -> Iterator[tuple[str, tuple[int, ...]]]:
    """Each file with its mode, size and time, and each folder with nothing."""
    with contextlib.suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            if not entry.is_dir(follow_symlinks=False):
                about = entry.stat(follow_symlinks=False)
                yield entry.path, (about.st_mode, about.st_size, about.st_mtime_ns)
            elif entry.name != "__pycache__":
                yield entry.path, ()
                yield from files_below(entry.path)


def checksum(path: str, about: tuple[int, ...]) -> int | None:
    with contextlib.suppress(OSError):
        if about and stat.S_ISREG(about[0]) and about[1] < LARGEST:
            return zlib.crc32(read_bytes(path))
    return None


def newest_contents(files: dict[str, tuple[int, ...]]) -> dict[str, bytes]:
    """Those come first that loading the suite has written, such as a cache or a log."""
    contents, left = {}, KEPT
    small = [it for it in files.items() if it[1] and stat.S_ISREG(it[1][0]) and it[1][1] < LARGEST]
    for path, (_, size, _) in sorted(small, key=lambda it: (-it[1][2], it[1][1])):
        left -= size
        if left < 0:
            break
        with contextlib.suppress(OSError):
            contents[path] = read_bytes(path)
    return contents


def mapped_files(processes: set[str]) -> Iterator[str]:
    """Those that are written through memory, which need not change their times."""
    for pid in filter(str.isdigit, processes):
        with contextlib.suppress(OSError):
            for line in os.fsdecode(read_bytes(f"/proc/{pid}/maps")).splitlines():
                if " rw-s " in line:
                    yield line.split(None, 5)[-1]


class Room:
    def __init__(self) -> None:
        self.files, self.processes = self.look(), set(os.listdir("/proc"))
        self.checksums = {path: checksum(path, about) for path, about in self.files.items()}
        self.contents = newest_contents(self.files)
        self.inodes = {path: os.stat(path).st_ino for path in self.contents}
        self.mapped = self.files.keys() & set(mapped_files(self.processes))

    def look(self) -> dict[str, tuple[int, ...]]:
        return dict(entry for folder in WRITABLE for entry in files_below(folder))

    def restore(self) -> bool:
        """Removes what is new, puts back what it can, and says whether all is as it was."""
        for pid in set(os.listdir("/proc")) - self.processes:
            with contextlib.suppress(OSError, ValueError):
                os.kill(int(pid), signal.SIGKILL)
        files = self.look()
        mapped = {(path, files[path]) for path in self.mapped & files.keys()}
        for path, about in mapped | files.items() - self.files.items():
            before = self.files.get(path)
            with contextlib.suppress(OSError):
                if before is None:
                    del files[path]
                    if about:
                        os.unlink(path)
                    else:
                        shutil.rmtree(path)
                elif about[:2] == before[:2] and self.is_merely_touched(path, about):
                    os.utime(path, ns=(before[2], before[2]))
                    files[path] = before
                elif about[:1] == before[:1] and self.put_back(path):
                    os.utime(path, ns=(before[2], before[2]))
                    files[path] = before
                else:
                    return False
        return files == self.files

    def put_back(self, path: str) -> bool:
        """The loaded suite can have the file open or mapped, so it has to stay the same file."""
        if self.inodes.get(path) != os.stat(path).st_ino:
            return False
        with open(path, "r+b") as file:
            file.write(self.contents[path])
            file.truncate()
        return True

    def is_merely_touched(self, path: str, about: tuple[int, ...]) -> bool:
        return self.checksums[path] is not None and self.checksums[path] == checksum(path, about)


@contextlib.contextmanager
def edited(paths: list[str], removed: list[str], stamp: int) -> Iterator[None]:
    """Each edit gets a time of its own, so that no bytecode of another one is taken for it."""

    def put(path: str, content: bytes, modified: int) -> None:
        with open(path, "wb") as file:
            file.write(content)
        os.utime(path, ns=(modified, modified))

    originals = [(path, read_bytes(path), os.stat(path).st_mtime_ns) for path in paths]
    for at, (path, _, modified) in enumerate(originals):
        put(path, read_bytes(f"/swemill/edited{at}"), modified + stamp * 10**9)
    gone = [(path, read_bytes(path), os.stat(path)) for path in removed]
    for path in removed:
        os.unlink(path)
    server = os.getpid()
    yield
    # A fork leaves this block on its way to the tests.
    if os.getpid() == server:
        for original in originals:
            put(*original)
        for path, content, about in gone:
            put(path, content, about.st_mtime_ns)
            os.chmod(path, about.st_mode)
