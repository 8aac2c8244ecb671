"""Creating people's accounts."""

from auditsite.accounts.roles import REPORT
from auditsite.models import User
from ledger import inputs, sitelog
from ledger.errors import Conflict, Invalid


def create(username: str, role: str, password: str | None, actor: str | None = None, email: str = "") -> User:
    """With no password, the account waits for its owner to set one through a link."""
    if role not in REPORT:
        raise Invalid("unknown_role", "A person is an auditor, an officer or an admin.", "role")
    user = User(username=inputs.header_text(username, "username").lower(), role=role, email=email)
    user.set_password(password)
    with sitelog.writing() as log:
        facts = {"id": user.id, "type": "person", "role": role}
        log.append("credential", actor=actor, facts=facts, body={"name": user.username})
        if User.objects.filter(username=user.username).exists():
            raise Conflict("name_taken", "Someone already has this name.", "username")
        user.save(force_insert=True)
    return user
