"""Logs go to standard error, and never hold the content of a record."""

from auditsite.settings.services import one_of

COUNTERFOIL_LOG_LEVEL = one_of("COUNTERFOIL_LOG_LEVEL", "WARNING", "INFO", "ERROR", "DEBUG")
_format = one_of("COUNTERFOIL_LOG_FORMAT", "text", "json")

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"lines": {"()": "auditsite.operations.loglines.Formatter", "as_json": _format == "json"}},
    "handlers": {"console": {"class": "logging.StreamHandler", "formatter": "lines"}},
    # Libraries never go below WARNING: some of them log whole requests.
    "root": {"handlers": ["console"], "level": "ERROR" if COUNTERFOIL_LOG_LEVEL == "ERROR" else "WARNING"},
    "loggers": {
        "django": {"handlers": [], "level": "WARNING"},
        # Each answer has a line of our own, so Django's is wanted only for its exception.
        "django.request": {"level": "ERROR", "filters": [lambda record: bool(record.exc_info)]},
        # Celery's pool keeps this one from propagating, so Python would print its lines and exceptions as they are.
        "multiprocessing": {"handlers": ["console"], "propagate": False},
        **{package: {"level": COUNTERFOIL_LOG_LEVEL} for package in ("auditsite", "verifier", "ledger")},
    },
}
