"""Logs go to standard error, and never hold the content of a record."""

from auditsite.settings.services import env

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"plain": {"format": "%(asctime)s %(levelname)s %(name)s: %(message)s"}},
    "handlers": {"console": {"class": "logging.StreamHandler", "formatter": "plain"}},
    "root": {"handlers": ["console"], "level": env.str("COUNTERFOIL_LOG_LEVEL", "WARNING")},
    "loggers": {"django": {"handlers": []}, "django.request": {"level": "ERROR"}},
}
