from auditsite.models.accounts import Token, User
from ledger.discovery import modules_in

modules_in(__name__)

__all__ = ["Token", "User"]
