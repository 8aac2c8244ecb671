import importlib
import importlib.util
from argparse import ArgumentParser
from typing import Any

from django.conf import settings
from django.db import connection

from auditsite import processes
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
            lines += self._demo_logins() if settings.DEMO else []
        connection.close()
        processes.supervise(parts, listener, lambda: print("\n".join(lines), flush=True) if lines else None)

    def _demo_logins(self) -> list[str]:
        if importlib.util.find_spec("auditsite.demo") is None:
            return []
        logins = importlib.import_module("auditsite.demo").seed()
        return ["", "Sign in as:", *(f"  {role:<8} {name:<16} password {password}" for name, role, password in logins)]
