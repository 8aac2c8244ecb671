"""The certificate with which this site signs PDFs."""

from pathlib import Path
from typing import Any

from django.conf import settings
from django.core import checks

from ledger import clock, files, keys
from ledger.errors import Unavailable
from verifier.reports import certificates
from verifier.reports.certificates import BadCertificate, Identity

_FILE = "reports.pem"


def create() -> None:
    """Make the site's own certificate, unless it has one."""
    if not settings.COUNTERFOIL_REPORT_CERTIFICATE and not (keys.folder() / _FILE).exists():
        name = f"Counterfoil {'DEMO' if settings.DEMO else 'site'} {keys.derive('report name').hex()[:8]}"
        files.write_once(keys.folder() / _FILE, certificates.generate(name, clock.moment()))


def current() -> Identity:
    paths = [settings.COUNTERFOIL_REPORT_CERTIFICATE or keys.folder() / _FILE, settings.COUNTERFOIL_REPORT_KEY]
    try:
        create()
        data = b"\n".join(Path(path).expanduser().read_bytes() for path in paths if path)
        return certificates.load(data, settings.COUNTERFOIL_REPORT_KEY_PASSWORD.encode() or None)
    except (OSError, BadCertificate) as error:
        cause = f"{error.strerror}." if isinstance(error, OSError) else error
        raise Unavailable("bad_certificate", f"The certificate that signs reports cannot be used. {cause}") from None


def for_signing() -> Identity:
    identity = current()
    try:
        identity.require_valid(clock.moment())
    except BadCertificate as error:
        raise Unavailable("bad_certificate", str(error)) from None
    return identity


def check_settings(**_: Any) -> list[checks.CheckMessage]:
    """A certificate that cannot be read stops start-up. One that has expired must not stop recording."""
    if not settings.COUNTERFOIL_REPORT_CERTIFICATE:
        if settings.COUNTERFOIL_REPORT_KEY:
            return [checks.Error("COUNTERFOIL_REPORT_KEY needs COUNTERFOIL_REPORT_CERTIFICATE.", id="reports.E001")]
        return []
    try:
        current().require_valid(clock.moment())
    except Unavailable as error:
        hint = "See COUNTERFOIL_REPORT_CERTIFICATE, COUNTERFOIL_REPORT_KEY and COUNTERFOIL_REPORT_KEY_PASSWORD."
        return [checks.Error(str(error), hint, id="reports.E002")]
    except BadCertificate as error:
        return [checks.Warning(str(error), id="reports.W001")]
    return []
