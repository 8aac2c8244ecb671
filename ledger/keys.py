"""The site's keys. They live in the keys folder, never in the database."""

import hmac
import secrets
from functools import cache
from pathlib import Path

from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from django.conf import settings

from ledger import files
from ledger.errors import Unavailable
from ledger.format import canonical
from ledger.format.notes import PublicKey


def folder() -> Path:
    return Path(settings.COUNTERFOIL_KEYS)


def create_secret() -> None:
    if not (folder() / "secret.key").exists():
        files.write_once(folder() / "secret.key", secrets.token_hex(32).encode() + b"\n")


def create_signing_key() -> None:
    if not _signing_key_files():
        pem = Ed25519PrivateKey.generate().private_bytes(
            serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        )
        files.write_once(folder() / "log-0001.key", pem)


def signing_key() -> Ed25519PrivateKey:
    paths = _signing_key_files()
    if not paths:
        raise _missing("The log's signing key")
    return _private_key(paths[-1].read_bytes())


def trusted() -> list[bytes]:
    """The raw public keys whose log heads we believe: ours, past and present, and those named in settings."""
    ours = [_private_key(path.read_bytes()).public_key().public_bytes_raw() for path in _signing_key_files()]
    return ours + [PublicKey.parse(text).raw for text in settings.COUNTERFOIL_TRUSTED_KEYS]


def derive(purpose: str) -> bytes:
    """A 32-byte key for one purpose, from the site's secret."""
    return _derive(folder(), purpose)


def mac(purpose: str, *values: object) -> str:
    """A keyed digest of JSON values, for rows that someone who can write the database must not be able to forge."""
    return hmac.digest(derive(purpose), canonical.dumps(values), "sha256").hex()


def mac_matches(found: str | None, purpose: str, *values: object) -> bool:
    return hmac.compare_digest((found or "").encode(errors="replace"), mac(purpose, *values).encode())


@cache
def _derive(keys: Path, purpose: str) -> bytes:
    try:
        secret = bytes.fromhex((keys / "secret.key").read_text())
    except FileNotFoundError:
        raise _missing("The site's secret") from None
    return HKDF(hashes.SHA256(), 32, salt=None, info=f"counterfoil.{purpose}".encode()).derive(secret)


def _signing_key_files() -> list[Path]:
    return sorted(folder().glob("log-*.key"))


@cache
def _private_key(pem: bytes) -> Ed25519PrivateKey:
    key = serialization.load_pem_private_key(pem, password=None)
    if not isinstance(key, Ed25519PrivateKey):
        raise Unavailable("key_unavailable", "A log key in the keys folder is not an Ed25519 key.")
    return key


def _missing(what: str) -> Unavailable:
    return Unavailable("key_unavailable", f"{what} is not in the keys folder. Restore the folder from its backup.")
