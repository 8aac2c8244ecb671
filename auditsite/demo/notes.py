"""What the demo remembers between starts, in files under its own home."""

import json
import secrets
from pathlib import Path

from django.conf import settings

from ledger import files


def folder() -> Path:
    return Path(settings.COUNTERFOIL_HOME) / "notes"


def password() -> str:
    """Random, because a demo may be served beyond this machine; from letters that are easy to type."""
    path = folder() / "password"
    if not path.exists():
        groups = ("".join(secrets.choice("abcdefghjkmnpqrstuvwxyz") for _ in range(4)) for _ in range(3))
        files.write_once(path, "-".join(groups).encode())
    return path.read_text()


def exist() -> bool:
    return (folder() / "suggestions.json").exists()


def keep_suggestions(suggestions: list[tuple[str, str]]) -> None:
    files.write_once(folder() / "suggestions.json", json.dumps(suggestions).encode())


def suggestions() -> list[list[str]]:
    """Each is a sentence and the address where it can be tried."""
    return json.loads((folder() / "suggestions.json").read_bytes()) if exist() else []
