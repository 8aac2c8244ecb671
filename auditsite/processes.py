"""Running the web server, workers and scheduler as children of one process, and stopping them together."""

import ctypes
import logging
import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Collection
from contextlib import suppress
from pathlib import Path

from django.conf import settings

from verifier.checks.results import Unusable
from verifier.jobs import BULK, PEOPLE

PARTS = ("web", "worker", "scheduler")
_GRACE_SECONDS = 6
_PR_SET_PDEATHSIG = 1

logger = logging.getLogger(__name__)


def listen(host: str, port: int) -> socket.socket:
    """Bound here, so that a port in use is a plain message and requests queue while the web server starts."""
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family, backlog=2048)
    except (OSError, OverflowError) as error:
        raise Unusable(f"Cannot listen on {host} port {port} ({error}). Choose another with --port.") from None


def address_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def _commands(parts: Collection[str], listener: socket.socket | None) -> dict[str, list[str]]:
    celery = [sys.executable, "-P", "-m", "celery", "--quiet", "--app", "auditsite.celery"]
    quiet = ["--without-mingle", "--without-gossip", "--without-heartbeat", "--loglevel", "WARNING"]
    commands = {}
    if listener is not None:
        commands["web"] = [
            *(sys.executable, "-P", "-m", "gunicorn", "auditsite.wsgi", "--preload", "--log-level", "warning"),
            *("--bind", f"fd://{listener.fileno()}", "--workers", os.environ.get("COUNTERFOIL_WEB_WORKERS", "2")),
            *("--threads", "8", "--keep-alive", "30", "--graceful-timeout", "3", "--timeout", "120"),
            *("--no-control-socket",),
        ]
    if "worker" in parts:
        for queue in (PEOPLE, BULK):
            concurrency = os.environ.get(f"COUNTERFOIL_{queue.upper()}_WORKERS", "2")
            commands[f"{queue} worker"] = [
                *celery,
                "worker",
                "-Q",
                queue,
                "-n",
                f"{queue}@%h",
                "-c",
                concurrency,
                *quiet,
            ]
    if "scheduler" in parts:
        commands["scheduler"] = [*celery, "beat", "--scheduler", "celery.beat:Scheduler", "--loglevel", "WARNING"]
    return commands


def supervise(parts: Collection[str], listener: socket.socket | None, started: Callable[[], None]) -> None:
    """Run until SIGINT or SIGTERM, starting again any child that dies."""
    commands = _commands(parts, listener)
    stopping: list[int] = []
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda received, _: stopping.append(received))
    children = {name: _start(command, listener if name == "web" else None) for name, command in commands.items()}
    try:
        started()
        while not stopping:
            time.sleep(0.2)
            for name, child in children.items():
                if child.poll() is not None and not stopping:
                    logger.warning("The %s stopped with code %s; starting it again.", name, child.returncode)
                    _kill_group(child)
                    time.sleep(1)
                    children[name] = _start(commands[name], listener if name == "web" else None)
    finally:
        _stop(children.values())


def _start(command: list[str], listener: socket.socket | None) -> subprocess.Popen[bytes]:
    path = [str(Path(__file__).parent.parent), *filter(None, [os.environ.get("PYTHONPATH")])]
    environment = {
        **os.environ,
        "COUNTERFOIL_HOME": str(settings.COUNTERFOIL_HOME),
        "PYTHONPATH": os.pathsep.join(path),
        "C_FORCE_ROOT": "true",  # messages are JSON job ids, so Celery's warning about pickle does not apply
        "CELERY_SKIP_CHECKS": "true",
        "PYTHONWARNINGS": "ignore:You're running the worker with superuser",
    }
    # A group of its own keeps Ctrl-C from reaching a child twice, and lets us stop its own children too.
    return subprocess.Popen(
        command,
        env=environment,
        stdin=subprocess.DEVNULL,
        pass_fds=[listener.fileno()] if listener else [],
        process_group=0,
        preexec_fn=_stop_with_parent,
    )


def _stop_with_parent() -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGTERM)


def _stop(children: Collection[subprocess.Popen[bytes]]) -> None:
    """A job that is cut short is run again once its lease ends."""
    for child in children:
        child.terminate()
    deadline = time.monotonic() + _GRACE_SECONDS
    for child in children:
        with suppress(subprocess.TimeoutExpired):
            child.wait(max(0, deadline - time.monotonic()))
        _kill_group(child)
        child.wait()


def _kill_group(child: subprocess.Popen[bytes]) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(child.pid, signal.SIGKILL)
