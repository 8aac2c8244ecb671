"""A site audit as one reader may see it."""

from typing import Any

from auditsite.accounts.principals import Principal
from verifier.audit import reading
from verifier.models.audits import Audit


def seen_by(principal: Principal, audit: Audit) -> dict[str, Any]:
    def sees(project: str | None, opened_at: str | None) -> bool:
        if principal.project_ids is not None and project not in principal.project_ids:
            return False
        if principal.opened_from or principal.opened_before:
            return opened_at is not None and (principal.opened_from or "") <= opened_at < (
                principal.opened_before or "9"
            )
        return True

    return reading.as_json(audit, sees)
