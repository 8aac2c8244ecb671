"""Checks on settings, which need no service. An error stops `serve`; each says how to fix it."""

import ipaddress
import os
import shlex
import stat
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from django.conf import settings
from django.core.checks import CheckMessage, Error, Warning

from verifier.anchors import configured
from verifier.anchors.kinds.base import AnchorError


def check_settings(**_: Any) -> list[CheckMessage]:
    return [*_key_files(), *_hosts(), *_anchors()]


def exposure(host: str) -> Iterator[CheckMessage]:
    """What is wrong with listening on `host`."""
    public = urlsplit(settings.COUNTERFOIL_SITE_URL)
    if settings.DEMO and not _is_loopback(host):
        hint = "Leave out --host. On a network that you trust, add --insecure."
        yield Error(f"The demo lets its visitors edit evidence, and {host} is open to others.", hint, id="ops.E001")
    elif public.scheme != "https" and not (_is_loopback(host) and _is_loopback(public.hostname or "localhost")):
        hint = (
            "Put a TLS proxy in front and set COUNTERFOIL_SITE_URL to its https:// address."
            " On a network that you trust, add --insecure."
        )
        yield Error("Passwords, tokens and records would cross the network as plain HTTP.", hint, id="ops.E002")


def division(parts: Collection[str]) -> Iterator[CheckMessage]:
    """What is wrong with running only these parts here."""
    if not settings.REDIS_URL and not {"web", "worker", "scheduler"} <= set(parts):
        message = "Without Redis, jobs reach only the workers that share this home folder."
        hint = "Set REDIS_URL on every machine, or leave out --only."
        # A store on S3 is the sign of machines that share no disk.
        yield Error(message, hint, id="ops.E003") if store_is_s3() else Warning(message, hint, id="ops.W003")


def store_is_s3() -> bool:
    return "bucket_name" in settings.STORAGES["evidence"]["OPTIONS"]


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _key_files() -> Iterator[CheckMessage]:
    paths = [path for pattern in ("*.key", "*.pem") for path in sorted(settings.COUNTERFOIL_KEYS.glob(pattern))]
    if supplied := settings.COUNTERFOIL_REPORT_KEY or settings.COUNTERFOIL_REPORT_CERTIFICATE:
        paths.append(Path(supplied).expanduser())
    if exposed := [str(path) for path in paths if path.exists() and _is_open_to_others(path.stat())]:
        yield Error("Other users can read or change key files.", f"Run: chmod 600 {shlex.join(exposed)}", id="ops.E004")


def _is_open_to_others(status: os.stat_result) -> bool:
    # A mounted secret belongs to root, and reaches us through its group.
    allowed = 0 if status.st_uid == os.geteuid() else stat.S_IRGRP
    return bool(status.st_mode & 0o066 & ~allowed)


def _hosts() -> Iterator[CheckMessage]:
    if "*" in settings.ALLOWED_HOSTS:
        hint = "Name each host. Probes need no entry, even when they come by IP address."
        yield Error("COUNTERFOIL_ALLOWED_HOSTS has *, so a visitor could choose where links lead.", hint, id="ops.E005")


def _anchors() -> Iterator[CheckMessage]:
    try:
        configured.load()
    except AnchorError as error:
        yield Warning(
            str(error), f"Nothing is anchored from here until {configured.path()} is put right.", id="ops.W006"
        )
