"""Log lines, as text or JSON, that cannot quote a record.

An exception's message, and whatever a library puts into its own messages, may be made of someone's input. So an
exception is logged as its type and the lines of code it passed, and a library's message without its values.
"""

import json
import logging
import re
import traceback
from collections.abc import Iterator
from contextvars import ContextVar
from datetime import UTC, datetime
from typing import Any

from ledger.errors import LogBroken, Refusal, StoreUnreachable

request_id: ContextVar[str | None] = ContextVar("request_id", default=None)

_OURS = ("auditsite", "verifier", "ledger")
_PLACEHOLDER = re.compile(r"%(?:\((\w+)\))?[-#0 +.0-9]*[a-zA-Z]")
_BEFORE_A_VALUE = re.compile(r"""[:=/\n{\[]|(?<!\w)['"]""")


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
    in_order = iter(record.args)

    def shown(placeholder: re.Match[str]) -> str:
        value = record.args.get(placeholder[1]) if isinstance(record.args, dict) else next(in_order, None)
        if isinstance(value, BaseException):
            return _named(value)
        return str(value) if isinstance(value, int | float) else "_"

    return " ".join(_PLACEHOLDER.sub(shown, str(record.msg)).split())


def _named(error: BaseException) -> str:
    if isinstance(error, StoreUnreachable | LogBroken):
        return str(error)  # worded by us alone
    code = error.code if isinstance(error, Refusal) else getattr(error, "sqlstate", None)
    if isinstance(error, OSError) and error.errno:
        code = f"errno {error.errno}"
    return f"{type(error).__name__} ({code})" if code else type(error).__name__


def _causes(error: BaseException | None) -> Iterator[dict[str, Any]]:
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        places = traceback.walk_tb(error.__traceback__)
        frames = [f"{frame.f_code.co_filename}:{line} in {frame.f_code.co_name}" for frame, line in places]
        yield {"type": _named(error), "frames": frames}
        error = error.__cause__ or error.__context__
