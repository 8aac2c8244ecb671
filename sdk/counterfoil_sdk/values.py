"""Python values as JSON: faithfully where JSON has a way to say it, and otherwise marked. Never silently as null."""

import base64
import dataclasses
import datetime
import enum
import hashlib
import ipaddress
import math
import pathlib
import sys
import uuid
from collections import deque
from collections.abc import Mapping
from decimal import Decimal
from fractions import Fraction
from types import SimpleNamespace
from typing import Any

from counterfoil_sdk import wire

_AS_TEXT = (uuid.UUID, pathlib.PurePath, ipaddress.IPv4Address, ipaddress.IPv6Address)


def to_json(value: Any) -> Any:
    """A copy of `value` made of dict, list, str, int, float, Decimal, bool and None. Applying it twice changes nothing.

    What JSON cannot say becomes an object with one key: `$bytes`, `$number`, `$set`, `$map` or `$opaque`. An opaque
    value is named by its type alone, since a repr may hold credentials or a memory address.
    """
    return _convert(value, wire.MAX_DEPTH, set())


def too_large(content: Any) -> dict[str, str]:
    """What stands in for bytes, or plain JSON values, that exceed a record's limit."""
    data = content if isinstance(content, bytes) else wire.dumps(content)
    return {"$opaque": f"{len(data):,} bytes, too large to record; SHA-256 {hashlib.sha256(data).hexdigest()}"}


def type_name(value: object) -> str:
    kind = type(value)
    return kind.__qualname__ if kind.__module__ == "builtins" else f"{kind.__module__}.{kind.__qualname__}"


def _convert(value: Any, room: int, parents: set[int]) -> Any:
    """`room` is how many more levels of nesting the site accepts here. The last is kept for a mark."""
    if value is None or type(value) in (str, bool):
        return value
    if type(value) in (dict, list):  # most values, so they skip the tests below
        return _guarded(value, room, parents)
    if isinstance(value, enum.Enum):
        return _convert(value.value, room, parents)
    if isinstance(value, int | float | Decimal):
        return _number(value)
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, bytes | bytearray | memoryview):
        return {"$bytes": base64.b64encode(bytes(value)).decode()}
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    if isinstance(value, datetime.timedelta):
        return _duration(value)
    if isinstance(value, _AS_TEXT):
        return str(value)
    if isinstance(value, complex | Fraction):
        return {"$number": str(value)}
    return _guarded(value, room, parents)


def _guarded(value: Any, room: int, parents: set[int]) -> Any:
    if id(value) in parents:
        return _opaque(value, "contains itself")
    parents.add(id(value))
    try:
        return _container(value, room, parents)
    except Exception as error:  # Someone else's property, iterator or serializer must not cost the whole record.
        return _opaque(value, f"reading it raised {type(error).__name__}")
    finally:
        parents.discard(id(value))


def _container(value: Any, room: int, parents: set[int]) -> Any:
    plain = _unwrapped(value)
    if plain is not value:
        return _convert(plain, room, parents)
    if isinstance(value, Mapping) and all(isinstance(key, str) for key in value):
        if room < 2 and not all(isinstance(item, str) for item in value.values()):
            return _opaque(value, "nested too deep")
        return {str.__str__(key): _convert(item, room - 1, parents) for key, item in value.items()}
    if isinstance(value, list | tuple | deque) and room >= 2:
        return [_convert(item, room - 1, parents) for item in value]
    # Sorted, so that equal sets and maps give equal hashes in every process.
    if isinstance(value, set | frozenset) and room >= 3:
        return {"$set": sorted((_convert(item, room - 2, parents) for item in value), key=wire.dumps)}
    if isinstance(value, Mapping) and room >= 4:
        pairs = [[_convert(part, room - 3, parents) for part in pair] for pair in value.items()]
        return {"$map": sorted(pairs, key=lambda pair: wire.dumps(pair[0]))}
    known = isinstance(value, list | tuple | deque | set | frozenset | Mapping)
    return _opaque(value, "nested too deep" if known else "")


def _unwrapped(value: Any) -> Any:
    """The plainer value that a record-like object stands for, or the object itself."""
    if type(value) in (dict, list) or isinstance(value, type):
        return value
    if isinstance(value, BaseException):
        fields: dict[str, Any] = _fields(value) if dataclasses.is_dataclass(value) else {}
        return {"type": type_name(value), "message": str(value), **fields}
    if dataclasses.is_dataclass(value):
        return _fields(value)
    if isinstance(value, tuple) and hasattr(value, "_fields"):
        return dict(zip(value._fields, value, strict=True))
    if isinstance(value, SimpleNamespace):
        return vars(value)
    if _is_a(value, "pydantic", "BaseModel"):
        return value.model_dump() if hasattr(value, "model_dump") else value.dict()
    if _is_a(value, "pydantic", "AnyUrl"):
        return str(value)
    if _is_a(value, "numpy", "ndarray") or _is_a(value, "numpy", "generic"):
        plain = value.astype(str).tolist() if value.dtype.kind in "mM" else value.tolist()
        return value if type(plain) is type(value) else plain
    return value


def _fields(instance: Any) -> dict[str, Any]:
    return {field.name: getattr(instance, field.name) for field in dataclasses.fields(instance)}


def _is_a(value: object, module: str, name: str) -> bool:
    """`isinstance` without importing: a library that is not loaded has no instances."""
    return module in sys.modules and isinstance(value, getattr(sys.modules[module], name, ()))


def _number(value: int | float | Decimal) -> Any:
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else {"$number": str(Decimal(value))}
    if not wire.in_range(value):
        return {"$number": str(Decimal(value))}
    return int(value) if isinstance(value, int) else Decimal(value)


def _duration(span: datetime.timedelta) -> str:
    """ISO 8601, in seconds."""
    seconds, micro = divmod(abs(span) // datetime.timedelta(microseconds=1), 1_000_000)
    digits = f"{seconds}.{micro:06d}".rstrip("0").rstrip(".")
    return f"{'-' if span.days < 0 else ''}PT{digits}S"


def _opaque(value: object, why: str) -> dict[str, str]:
    return {"$opaque": f"{type_name(value)} ({why})" if why else type_name(value)}
