"""The store in a folder: a Django storage that can also write once, atomically."""

from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

from django.core.files.storage import FileSystemStorage

from ledger import files


class Folder(FileSystemStorage):
    outages: tuple[type[Exception], ...] = (OSError,)

    def write_once(self, name: str, content: bytes | IO[bytes]) -> bool:
        return files.write_once(Path(self.path(name)), content)

    def stream(self, name: str) -> Any:
        try:
            return Path(self.path(name)).open("rb")
        except (FileNotFoundError, IsADirectoryError, NotADirectoryError):
            return None

    def names(self, folder: str) -> Iterator[str]:
        root = Path(self.location)
        for path in (root / folder).rglob("*"):
            if not path.name.startswith(".") and not path.is_dir():
                yield path.relative_to(root).as_posix()

    def destroy(self, name: str) -> None:
        self.delete(name)
