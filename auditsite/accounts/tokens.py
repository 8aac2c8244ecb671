"""API tokens. The database holds a keyed digest over secret, name, role and project, so a row cannot be forged."""

import re
import secrets
import uuid

from auditsite.accounts.principals import Principal
from auditsite.accounts.roles import ROLES
from auditsite.models import Token
from ledger import clock, inputs, keys, projects, sitelog
from ledger.errors import Invalid
from ledger.models import Project

_TOKEN = re.compile(r"cf_([0-9a-f]{32})_([A-Za-z0-9_-]{43})")


def issue(name: str, role: str, project: Project | None = None, actor: str | None = None) -> tuple[Token, str]:
    """The new token and its text, which is never stored."""
    if role not in ROLES:
        raise Invalid("unknown_role", f"The roles are: {', '.join(ROLES)}.", "role")
    name, secret = inputs.header_text(name, "name"), secrets.token_urlsafe(32)
    token = Token(name=name, role=role, project=project or projects.default(), created_at=clock.now())
    token.digest = keys.mac("token", secret, *_bound(token))
    with sitelog.writing():
        # A broken log must not lock out the people who come to look at it. The token is then simply not logged.
        facts = {"id": token.id, "type": "token", "role": role}
        sitelog.append_if_possible(
            "credential", project=token.project_id, actor=actor, facts=facts, body={"name": name}
        )
        token.save(force_insert=True)
    return token, f"cf_{uuid.UUID(token.id).hex}_{secret}"


def authenticate(text: str) -> Principal | None:
    match = _TOKEN.fullmatch(text)
    token = Token.objects.filter(id=str(uuid.UUID(match[1])), revoked_at=None).first() if match else None
    if match is None or token is None or not keys.mac_matches(token.digest, "token", match[2], *_bound(token)):
        return None
    return Principal(token.id, token.name, token.role, frozenset([token.project_id]))


def _bound(token: Token) -> tuple[str, ...]:
    return token.id, token.name, token.role, token.project_id
