from typing import Any

from django.conf import settings

from auditsite.management.base import SiteCommand


class Command(SiteCommand):
    help = "Set up a new site, or bring its database up to date, without serving it."

    refuses_used_store = True

    def handle(self, *args: Any, **options: Any) -> None:
        self.stdout.write(f"The site is ready. Its keys are in {settings.COUNTERFOIL_KEYS}.")
