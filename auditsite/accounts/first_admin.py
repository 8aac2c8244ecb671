"""The one-time link with which a new site gets its first admin."""

from django.core import signing
from django.urls import reverse

from auditsite.accounts import people
from auditsite.models import User
from ledger import database, sitelog
from ledger.errors import Gone

_VALID_SECONDS = 24 * 3600


def needed() -> bool:
    return not User.objects.filter(role="admin").exists()


def link() -> str:
    return reverse("first-admin", args=[signing.dumps("first admin", salt=__name__)])


def check(secret: str) -> None:
    try:
        signing.loads(secret, salt=__name__, max_age=_VALID_SECONDS)
    except signing.BadSignature:
        raise Gone("link_expired", "This link is damaged or too old. Start the server again for a new one.") from None
    if not needed():
        raise Gone("link_used", "This site already has an admin. Sign in, or ask them for an account.")


def create(secret: str, username: str, password: str) -> User:
    with sitelog.writing():
        database.lock("people")
        check(secret)
        return people.create(username, "admin", password)
