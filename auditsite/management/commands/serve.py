import os
from argparse import ArgumentParser
from typing import Any

from django.conf import settings
from django.db import connection

from auditsite import demo, processes
from auditsite.accounts import first_admin
from auditsite.management.base import SiteCommand


class Command(SiteCommand):
    help = "Run the site: web server, workers and scheduler. With --demo, a separate site with sample sessions."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--demo", action="store_true", help="use the demo's own home, database and keys")
        parser.add_argument("--host", default="127.0.0.1", help="the address to listen on (default: loopback)")
        parser.add_argument("--port", type=int, default=8000)
        parser.add_argument(
            "--only", action="append", choices=processes.PARTS, help="run this part alone; may be repeated"
        )

    def handle(self, *args: Any, **options: Any) -> None:
        parts = options["only"] or processes.PARTS
        listener = processes.listen(options["host"], options["port"]) if "web" in parts else None
        lines = []
        if listener:
            address = settings.COUNTERFOIL_SITE_URL or processes.address_of(listener)
            lines = [f"Counterfoil is at {address}/", f"Its data is in {settings.COUNTERFOIL_HOME}"]
            lines += _demo_logins() if settings.DEMO else _first_admin_link(address)
        connection.close()
        processes.supervise(parts, listener, lambda: print("\n".join(lines), flush=True) if lines else None)


def _demo_logins() -> list[str]:
    logins = (f"  {role:<8} {name:<8} password {password}" for name, role, password in demo.seed())
    ignored = [name for name in ("DATABASE_URL", "REDIS_URL", "COUNTERFOIL_STORE") if os.environ.get(name)]
    notice = [f"The demo keeps to its own folder, and ignores {' and '.join(ignored)}."] if ignored else []
    return [*notice, "", "Sign in as:", *logins]


def _first_admin_link(address: str) -> list[str]:
    if not first_admin.needed():
        return []
    return ["", "Create the first admin at this link. It works once, within a day:", f"  {address}{first_admin.link()}"]
