from argparse import ArgumentParser
from typing import Any

from django.conf import settings

from auditsite.accounts import people
from auditsite.accounts.roles import REPORT
from auditsite.management.base import SiteCommand
from auditsite.models import User
from ledger.errors import Invalid, NotFound


class Command(SiteCommand):
    help = "Recover an account. Voids its password and second factor, and prints a one-time link for a new password."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("username")
        parser.add_argument(
            "--role", choices=sorted(REPORT), help="also switch the account on, with this role and no other limits"
        )

    def handle(self, *args: Any, **options: Any) -> None:
        user = User.objects.filter(username=people.normal_name(options["username"])).first()
        if user is None:
            admins = ", ".join(User.objects.filter(role="admin").values_list("username", flat=True))
            hint = f"The admins are: {admins}." if admins else "`counterfoil serve` prints a link for the first admin."
            raise NotFound("not_found", f"Nobody has this name. {hint}")
        if options["role"]:
            user = people.reinstate(user, options["role"])
        elif user.standing != "active":
            raise Invalid("not_active", f"This account is {user.standing}. Add --role ROLE to switch it on.")
        link = people.reset(user, None)
        self.stdout.write(f"{settings.COUNTERFOIL_SITE_URL or 'http://127.0.0.1:8000'}{link}")
        if not settings.COUNTERFOIL_SITE_URL:
            self.stderr.write(
                "If the site has another address or port, change that part of the link.", lambda text: text
            )
