from typing import Any

from django.db import transaction

from auditsite.management.base import SiteCommand
from ledger import triggers


class Command(SiteCommand):
    help = "Put back the database's append-only triggers."

    def handle(self, *args: Any, **options: Any) -> None:
        with transaction.atomic():
            triggers.install()
        self.stdout.write("The append-only triggers are in place.")
