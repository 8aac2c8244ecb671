"""The roles, and the groups of them that routes and pages ask for."""

ROLES = ("agent", "auditor", "officer", "admin")
"""A person's roles come in order: each may do all that those before it may."""

READ = frozenset(ROLES)
"""Read evidence and verify it."""
WRITE = frozenset({"agent", "admin"})
REPORT = frozenset({"auditor", "officer", "admin"})
REVIEW = frozenset({"officer", "admin"})
MANAGE = frozenset({"admin"})
