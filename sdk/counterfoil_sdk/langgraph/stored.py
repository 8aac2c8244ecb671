"""Digests of what a saver has stored.

They are taken over the serialized values, before any class is built from them. A digest therefore survives a library
upgrade, and a checker needs none of the agent's classes. Recorded digests depend on `_plain`: never change its output.
"""

import copy
import json
from collections.abc import Iterator
from dataclasses import dataclass
from hashlib import sha256
from types import BuiltinFunctionType, FunctionType
from typing import Any, NamedTuple

import ormsgpack
from langgraph.checkpoint.base import CheckpointTuple
from langgraph.checkpoint.serde.encrypted import EncryptedSerializer
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer

from counterfoil_sdk.langgraph.bridge import Bridge
from counterfoil_sdk.values import type_name

_EXT_TRANSCRIPT_REF = 8
_SETS = (["builtins", "set"], ["builtins", "frozenset"])


class Place(NamedTuple):
    """What identifies a checkpoint."""

    thread_id: str
    checkpoint_ns: str
    checkpoint_id: str

    @classmethod
    def of(cls, config: Any) -> "Place":
        given = config["configurable"]
        return cls(str(given["thread_id"]), given.get("checkpoint_ns") or "", str(given.get("checkpoint_id")))

    @property
    def config(self) -> Any:
        return {"configurable": self._asdict()}

    @property
    def digest(self) -> str:
        """Records are matched by this, because redaction may alter the names themselves."""
        return digest_of(*self)


def digest_of(*plain: Any) -> str:
    return sha256(json.dumps(["counterfoil.langgraph.v1", *plain]).encode()).hexdigest()


def is_transcript(value: object) -> bool:
    return type(value).__name__ == "_TranscriptRef"


def parent_of(saved: CheckpointTuple) -> str | None:
    return saved.parent_config["configurable"].get("checkpoint_id") if saved.parent_config else None


class Stored:
    """Reads a saver through a shallow copy with another serializer, as LangGraph's own `with_allowlist` does."""

    def __init__(self, saver: Any) -> None:
        inner = saver.inner if isinstance(saver, Bridge) else saver
        self._serde = _literal(inner.serde)
        if self._serde is not inner.serde:
            inner = copy.copy(inner)
            vars(inner)["serde"] = self._serde
        self._saver: Any = Bridge(inner, saver.loop) if isinstance(saver, Bridge) else inner

    def places(self, thread_id: str | None, **conditions: Any) -> list[Place]:
        """Oldest first, in every namespace."""
        config = None if thread_id is None else {"configurable": {"thread_id": thread_id}}
        places = [Place.of(saved.config) for saved in self._saver.list(config, **conditions)]
        return sorted(places, key=lambda place: place.checkpoint_id)

    def read(self, place: Place) -> CheckpointTuple | None:
        return self._saver.get_tuple(place.config)

    def checkpoint_digest(self, saved: CheckpointTuple) -> str:
        transcripts = {
            channel: [list(entry[:3]) for entry in self._saver.get_transcript(config=saved.config, ref=value).entries]
            for channel, value in saved.checkpoint["channel_values"].items()
            if is_transcript(value)
        }
        content = [saved.checkpoint, saved.metadata, transcripts]
        return digest_of(*Place.of(saved.config), parent_of(saved), self._plain(content, ()))

    def write_digest(self, channel: str, stored_value: Any) -> str:
        return digest_of(channel, self._plain(stored_value, ()))

    def as_stored(self, value: Any) -> Any:
        """A task's writes can be stored before their checkpoint is, and until then they cannot be read back."""
        return self._serde.loads_typed(self._serde.dumps_typed(value))

    def _plain(self, value: Any, parents: tuple[int, ...]) -> Any:
        """JSON in which every list starts with a tag, so that no two kinds of value look alike."""
        if value is None or type(value) in (bool, int, float, str):
            return value
        if type(value) in (bytes, bytearray):
            return ["bytes", sha256(value).hexdigest()]
        if id(value) in parents:
            return ["cycle", parents[::-1].index(id(value))]
        parents = (*parents, id(value))
        if type(value) is dict:
            pairs = [[self._plain(key, parents), self._plain(item, parents)] for key, item in value.items()]
            return ["map", *sorted(pairs, key=lambda pair: json.dumps(pair[0]))]
        if type(value) in (list, tuple) or is_transcript(value):
            return ["list", *(self._plain(item, parents) for item in value)]
        if isinstance(value, _Extension):
            if isinstance(value.content, list) and value.content[:2] in _SETS:
                return self._set(value.content[2], parents)
            return ["extension", value.code, self._plain(value.content, parents)]
        return self._object(value, parents)

    def _set(self, items: Any, parents: tuple[int, ...]) -> Any:
        return ["set", *sorted((self._plain(item, parents) for item in items), key=json.dumps)]

    def _object(self, value: Any, parents: tuple[int, ...]) -> Any:
        """One that pickle or a custom serializer built. Pickle's own bytes differ from process to process."""
        if isinstance(value, type | FunctionType | BuiltinFunctionType):
            return ["name", value.__module__, value.__qualname__]
        if isinstance(value, set | frozenset):
            return self._set(value, parents)
        try:
            return self._plain(_LITERAL.loads_typed(_LITERAL.dumps_typed(value)), parents)
        except TypeError:
            reduced = value.__reduce_ex__(2)
        parts = [reduced] if isinstance(reduced, str) else [list(p) if isinstance(p, Iterator) else p for p in reduced]
        return ["object", type_name(value), self._plain(parts, parents)]


@dataclass(frozen=True, eq=False)
class _Extension:
    """A serialized object, left unbuilt."""

    code: int
    content: Any


def _unbuilt(code: int, data: bytes) -> Any:
    if code == _EXT_TRANSCRIPT_REF:  # savers follow these themselves
        return JsonPlusSerializer().loads_typed(("msgpack", ormsgpack.packb(ormsgpack.Ext(code, data))))
    return _Extension(code, ormsgpack.unpackb(data, ext_hook=_unbuilt, option=ormsgpack.OPT_NON_STR_KEYS))


_LITERAL = JsonPlusSerializer(__unpack_ext_hook__=_unbuilt)


def _literal(serde: Any) -> Any:
    if type(serde) is JsonPlusSerializer:
        return JsonPlusSerializer(pickle_fallback=serde.pickle_fallback, __unpack_ext_hook__=_unbuilt)
    if type(serde) is EncryptedSerializer:
        return EncryptedSerializer(serde.cipher, _literal(serde.serde))
    return serde
