"""A disk that can be filled without filling the machine's."""

import errno
import os
import resource
import subprocess
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_SIZE = "768m"


class SmallDisk:
    """A filesystem of our own, in memory, which gives a real ENOSPC."""

    method = "ENOSPC on a small tmpfs"

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._ballast = folder / "ballast"

    def fill(self) -> None:
        """Call it again and again: whatever the site deletes makes room."""
        with self._ballast.open("ab") as ballast:
            room = os.statvfs(self.folder)
            try:
                if room.f_bavail:
                    os.posix_fallocate(ballast.fileno(), ballast.tell(), room.f_bavail * room.f_frsize)
            except OSError as error:
                if error.errno != errno.ENOSPC:
                    raise

    def free(self) -> None:
        self._ballast.unlink(missing_ok=True)


class FileSizeLimit:
    """Where mounting is refused: the processes may write to no file, and get EFBIG."""

    method = "EFBIG from a file-size limit, as no filesystem was mounted"

    def __init__(self, folder: Path, pids: Callable[[], list[int]]) -> None:
        self.folder, self._pids = folder, pids
        self._usual = resource.getrlimit(resource.RLIMIT_FSIZE)

    def fill(self) -> None:
        self._limit(0)

    def free(self) -> None:
        for _ in range(2):  # a child forked during the first pass has inherited the limit
            self._limit(self._usual[0])

    def _limit(self, size: int) -> None:
        for pid in self._pids():
            with suppress(ProcessLookupError, FileNotFoundError):
                try:
                    resource.prlimit(pid, resource.RLIMIT_FSIZE, (size, self._usual[1]))
                except PermissionError:  # root in a container may not limit PostgreSQL, but its own user may
                    command = ["prlimit", f"--pid={pid}", f"--fsize={size}:"]
                    subprocess.run(command, user=Path(f"/proc/{pid}").stat().st_uid, capture_output=True)


@contextmanager
def disk(folder: Path, pids: Callable[[], list[int]], mount: bool) -> Iterator[SmallDisk | FileSizeLimit]:
    folder.mkdir()
    command = ["mount", "-t", "tmpfs", "-o", f"size={_SIZE},mode=755", "counterfoil-faults", str(folder)]
    if mount and subprocess.run(command, capture_output=True).returncode == 0:
        try:
            yield SmallDisk(folder)
        finally:
            subprocess.run(["umount", "--lazy", str(folder)], check=True)
    else:
        yield FileSizeLimit(folder, pids)
