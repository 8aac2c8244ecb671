"""Who is alerted. The list is in the store, encrypted: whoever can write the database must not be able to empty it."""

import base64
import secrets
from dataclasses import asdict, dataclass
from typing import Any, Literal

from django.core.exceptions import ValidationError
from django.core.validators import validate_email

from ledger import sitelog
from ledger.errors import Conflict, Invalid, NotFound
from ledger.fields import new_id
from verifier import memos
from verifier.anchors.kinds.base import AnchorError, host_of

MAX_RECIPIENTS = 50
_MEMO = "recipients"


@dataclass(frozen=True)
class Recipient:
    id: str
    kind: Literal["email", "webhook"]
    address: str
    secret: str | None = None
    tried_at: str | None = None
    delivered_at: str | None = None
    failures: int = 0
    error: str | None = None

    @property
    def label(self) -> str:
        """A webhook's path is often a secret in itself."""
        return self.address if self.kind == "email" else host_of(self.address)


def everyone() -> list[Recipient]:
    return [Recipient(**fields) for fields in memos.read(_MEMO).values()]


def get(recipient_id: str) -> Recipient:
    if (fields := memos.read(_MEMO).get(recipient_id)) is None:
        raise NotFound("not_found", "There is no such recipient.")
    return Recipient(**fields)


def add(address: str, actor: str | None = None) -> Recipient:
    """An email address, or the URL of a webhook, which gets a signing secret of its own."""
    recipient = _parse(address.strip())

    def change(known: memos.Memo) -> memos.Memo:
        if any(fields["address"] == recipient.address for fields in known.values()):
            raise Conflict("recipient_exists", "This address already gets alerts.", "address")
        if len(known) >= MAX_RECIPIENTS:
            raise Conflict("too_many_recipients", f"There can be {MAX_RECIPIENTS}. Use a mailing list.", "address")
        return {**known, recipient.id: asdict(recipient)}

    memos.update(_MEMO, change)
    _log("added", recipient, actor)
    return recipient


def remove(recipient_id: str, actor: str | None = None) -> Recipient:
    recipient = get(recipient_id)
    memos.update(_MEMO, lambda known: {key: fields for key, fields in known.items() if key != recipient_id})
    _log("removed", recipient, actor)
    return recipient


def note(recipient: Recipient, **changes: Any) -> None:
    def change(known: memos.Memo) -> memos.Memo:
        return {key: {**fields, **changes} if key == recipient.id else fields for key, fields in known.items()}

    memos.update(_MEMO, change)


def _parse(address: str) -> Recipient:
    if len(address) <= 2000 and address.isprintable() and " " not in address:
        try:
            if "://" not in address:
                validate_email(address)
                return Recipient(new_id(), "email", address)
            host_of(address)
            return Recipient(
                new_id(), "webhook", address, "whsec_" + base64.b64encode(secrets.token_bytes(32)).decode()
            )
        except (ValidationError, AnchorError):
            pass
    raise Invalid("invalid_address", "Give one email address, or a webhook's URL starting with https://.", "address")


def _log(change: str, recipient: Recipient, actor: str | None) -> None:
    facts = {"change": change, "recipient": recipient.id, "channel": recipient.kind}
    sitelog.append_if_possible("alerting", actor=actor, facts=facts)
