"""Log lines, as text or JSON, that cannot quote a record.

An exception's message, and whatever a library puts into its own messages, may be made of someone's input. So an
exception is logged as its type and the lines of code it passed, and a library's message without its values,
except those of Celery and gunicorn that are known to be about the queue or a process.
"""

import json
import logging
import re
import traceback
from collections.abc import Iterator, Mapping
from contextvars import ContextVar
from datetime import UTC, datetime
from itertools import count
from typing import Any

from ledger.errors import LogBroken, Refusal, StoreUnreachable

request_id: ContextVar[str | None] = ContextVar("request_id", default=None)

_OURS = ("auditsite", "verifier", "ledger")
_PLACEHOLDER = re.compile(r"%(?:\((\w+)\))?[-#0 +.0-9]*[a-zA-Z]")
_BEFORE_A_VALUE = re.compile(r"""[:=/\n{\[]|(?<!\w)['"]""")

_HARMLESS: dict[str, set[int | str]] = {
    "Task %(name)s[%(id)s]": {"name", "id", "description"},
    "consumer: Cannot connect to %s": {0, 1, 2},
    "Process %r pid:%r exited with": {0, 2},
    "Worker (pid:%s) was sent %s": {1},
}
"""By how a library's message starts, the names or positions of the values that cannot be made of anyone's input."""
# In a broker's address, and in the answer of an old Redis, which repeats the command that it did not know.
_CREDENTIALS = re.compile(r"(?<=//)\S*@|\?\S*[^\s:]|, with args.*", re.DOTALL)
_JOB_ARGUMENTS = re.compile(r"\['([0-9a-f-]{36})'\]")


class Formatter(logging.Formatter):
    """`extra={"fields": {...}}` adds members to a line."""

    def __init__(self, as_json: bool = False) -> None:
        super().__init__()
        self._as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
        message = _our_message(record) if record.name.partition(".")[0] in _OURS else _library_message(record)
        fields = dict(getattr(record, "fields", {}))
        if current := request_id.get():
            fields["request"] = current
        if record.name.startswith("celery.") and (job := _job_of(record)):
            fields["job"] = job
        errors = list(_causes(record.exc_info[1])) if record.exc_info else []
        if self._as_json:
            line = {"time": time, "level": record.levelname, "logger": record.name, "pid": record.process}
            return json.dumps({**line, "message": message, **fields, **({"errors": errors} if errors else {})})
        pairs = "".join(f" {name}={value}" for name, value in fields.items())
        lines = [f"{time} {record.levelname} {record.name}: {message}{pairs}"]
        for error in errors:
            lines += [f"Traceback of {error['type']}:", *(f"  {frame}" for frame in error["frames"])]
        return "\n".join(lines)


def _our_message(record: logging.LogRecord) -> str:
    if not record.args or not isinstance(record.args, tuple):
        return record.getMessage()
    return str(record.msg) % tuple(
        _named(value) if isinstance(value, BaseException) else value for value in record.args
    )


def _library_message(record: logging.LogRecord) -> str:
    if record.name.startswith("django.security."):
        return "A request was refused."  # the logger's name says why
    if record.name == "django.request":
        return "A request failed."
    if not record.args:  # its values are already in it
        return _BEFORE_A_VALUE.split(str(record.msg))[0].rstrip()
    template, positions = str(record.msg), count()
    values: Mapping[Any, Any] = record.args if isinstance(record.args, Mapping) else dict(enumerate(record.args))
    harmless = next((keys for start, keys in _HARMLESS.items() if template.startswith(start)), set())

    def shown(placeholder: re.Match[str]) -> str:
        key = placeholder[1] or next(positions)
        value = values.get(key)
        if key in harmless:
            return _CREDENTIALS.sub("", str(value))
        if key == "exc" and record.exc_info:  # Celery has already made text of it
            value = record.exc_info[1]
        if isinstance(value, BaseException):
            return _named(value)
        return str(value) if isinstance(value, int | float) else "_"

    return " ".join(_PLACEHOLDER.sub(shown, template).split())


def _job_of(record: logging.LogRecord) -> str | None:
    """Celery knows a job only as the argument of its task."""
    found = _JOB_ARGUMENTS.fullmatch(str(getattr(record, "data", {}).get("args")))
    return found[1] if found else None


def _named(error: BaseException) -> str:
    if isinstance(error, StoreUnreachable | LogBroken):
        return str(error)  # worded by us alone
    # The database and the broker each have an OperationalError.
    name, package = type(error).__name__, type(error).__module__.partition(".")[0]
    name = name if package in ("builtins", *_OURS) else f"{package}.{name}"
    code = _code(error) or _code(error.__cause__)
    return f"{name} ({code})" if code else name


def _code(error: BaseException | None) -> str | None:
    if isinstance(error, Refusal):
        return error.code
    if isinstance(error, OSError) and error.errno:
        return f"errno {error.errno}"
    return getattr(error, "sqlstate", None) or getattr(error, "sqlite_errorname", None)


def _causes(error: BaseException | None) -> Iterator[dict[str, Any]]:
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        places = traceback.walk_tb(error.__traceback__)
        frames = [f"{frame.f_code.co_filename}:{line} in {frame.f_code.co_name}" for frame, line in places]
        yield {"type": _named(error), "frames": frames}
        error = error.__cause__ or error.__context__
