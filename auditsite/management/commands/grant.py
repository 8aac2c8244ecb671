from argparse import ArgumentParser
from typing import Any

from auditsite.management.base import SiteCommand
from ledger import privileges


class Command(SiteCommand):
    help = "Give a PostgreSQL role what the site needs, and no way to change evidence. Run it as the tables' owner."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("role", help="an existing role, for the running site's DATABASE_URL")

    def handle(self, *args: Any, **options: Any) -> None:
        privileges.grant(options["role"])
        self.stdout.write("The role can now run the site. Grant again after each upgrade.")
