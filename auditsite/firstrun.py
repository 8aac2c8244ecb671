"""Making a home folder ready: keys, database, store and log. Safe to repeat, and to run in several processes."""

import fcntl
import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from django.conf import settings
from django.core.management import call_command
from django.db import connection
from django.db.migrations.executor import MigrationExecutor

from ledger import database, keys, projects, succession, triggers
from ledger.errors import Conflict, LogBroken, StoreUnreachable
from ledger.models import Log
from verifier.reports import identity

logger = logging.getLogger(__name__)
_SETUP_LOCK = 0x636F756E74


def prepare() -> None:
    _make_home()
    with _one_at_a_time():
        executor = MigrationExecutor(connection)
        if executor.migration_plan(executor.loader.graph.leaf_nodes()):
            call_command("migrate", verbosity=0, skip_checks=True)
        call_command("createcachetable", verbosity=0)
        # A site whose keys are missing must say so, not carry on under new ones.
        if not Log.objects.exists():
            keys.create_secret()
            identity.create()
            succession.start_first_log()
        keys.derive("django")
        with suppress(LogBroken, StoreUnreachable):
            projects.default()
    if missing := triggers.missing():
        logger.warning("Append-only triggers are missing (%s). Run `counterfoil triggers`.", ", ".join(missing))


def _make_home() -> None:
    home = settings.COUNTERFOIL_HOME
    home.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
    home.mkdir(exist_ok=True, mode=0o700)
    marker = home / settings.DEMO_MARKER
    if settings.DEMO and not marker.exists():
        if (home / "keys").exists():
            raise Conflict("not_a_demo", f"{home} holds a real site. Set COUNTERFOIL_HOME to another folder.")
        marker.touch()


@contextmanager
def _one_at_a_time() -> Iterator[None]:
    if database.is_sqlite():
        with (settings.COUNTERFOIL_HOME / "setup.lock").open("w") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            yield
    else:
        connection.cursor().execute("SELECT pg_advisory_lock(%s)", [_SETUP_LOCK])
        try:
            yield
        finally:
            connection.cursor().execute("SELECT pg_advisory_unlock(%s)", [_SETUP_LOCK])
