"""The Celery application."""

import os
from typing import Any

from celery import Celery, signals

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "auditsite.settings")

app = Celery("counterfoil")
app.config_from_object("django.conf:settings", namespace="CELERY")
app.set_default()


@signals.setup_logging.connect
def _keep_the_sites_logging(**_: Any) -> None:
    """Celery sets up handlers of its own unless something listens here."""
