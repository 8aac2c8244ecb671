"""LangGraph's saver interface. Reads go straight to the inner saver; changes go through a `Recorder`."""

import asyncio
import copy
from collections.abc import AsyncIterator, Iterable, Iterator, Mapping, Sequence
from functools import cache
from typing import Any, Self

from langgraph.checkpoint.base import BaseCheckpointSaver, CheckpointTuple

from counterfoil_sdk import Client, CounterfoilError, Session
from counterfoil_sdk.langgraph.bridge import Bridge, in_thread
from counterfoil_sdk.langgraph.journal import Journal
from counterfoil_sdk.langgraph.recorder import Recorder

_OPTIONAL = ("delete_for_runs", "copy_thread", "prune", "adelete_for_runs", "acopy_thread", "aprune")


class CounterfoilSaver(BaseCheckpointSaver[Any]):
    """Wraps your own saver, which keeps the state that the graph runs on, and records every change to it.

    Each thread gets a session, unless `run` or COUNTERFOIL_RUN names one for all of them. `external_id` defaults to
    the thread's id; `counterfoil_external_id` and `counterfoil_subjects` in `configurable` set them for one thread.
    Leaving a `with` block seals the threads written in it, but never a named run, where others may still be writing.
    """

    def __init__(
        self,
        inner: BaseCheckpointSaver[Any],
        client: Client | None = None,
        *,
        agent_id: str = "langgraph",
        run: str | None = None,
        external_id: str | None = None,
        subjects: Iterable[Any] | None = None,
        metadata: Mapping[str, Any] | None = None,
        code_version: str | None = None,
    ) -> None:
        if not isinstance(inner, BaseCheckpointSaver):
            raise TypeError(f"Pass the saver to wrap, such as InMemorySaver(), not a {type(inner).__name__}.")
        self.inner = inner
        subjects = list(subjects) if isinstance(subjects, Iterator) else subjects
        options = {"external_id": external_id, "subjects": subjects, "metadata": metadata}
        self._journal = Journal(getattr(client, "sync", client) or Client(), agent_id, run, options)
        self._code_version = code_version
        lacking = (name for name in _OPTIONAL if getattr(type(inner), name, 0) is getattr(BaseCheckpointSaver, name, 1))
        self.__class__ = _without(type(self), tuple(lacking))  # type: ignore[arg-type]

    def verify_trail(self, thread_id: str, timeout: float = 60) -> dict[str, Any]:
        """Read the inner saver again and compare it with the site. Go on only if the answer's `ok` is true."""
        return self._blocking().verify_trail(str(thread_id), timeout)

    async def averify_trail(self, thread_id: str, timeout: float = 60) -> dict[str, Any]:
        return await in_thread(self._bridged().verify_trail, str(thread_id), timeout)

    def adopt(self, thread_id: str) -> int:
        """Record, as adopted, the checkpoints that were stored without a record. Returns how many there were."""
        return self._blocking().adopt(str(thread_id))

    async def aadopt(self, thread_id: str) -> int:
        return await in_thread(self._bridged().adopt, str(thread_id))

    def session(self, thread_id: str) -> Session:
        """The thread's session, for records of your own beside its checkpoints."""
        return self._journal.session(str(thread_id))

    def seal(self, thread_id: str) -> None:
        """Seal the thread's open session, if it has one. If the thread goes on, a linked session continues it."""
        self._journal.seal(str(thread_id))

    async def aseal(self, thread_id: str) -> None:
        await in_thread(self.seal, thread_id)

    def flush(self) -> None:
        """Send what an outage kept from being recorded."""
        self._journal.flush()

    async def aflush(self) -> None:
        await in_thread(self.flush)

    def __enter__(self) -> Self:
        self._journal.written = set()
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        written, self._journal.written = self._journal.written, None
        try:
            self.flush()
            for thread_id in () if self._journal.run else sorted(written or ()):
                self.seal(thread_id)
        except CounterfoilError as failure:
            if error is None:
                raise
            error.add_note(f"Counterfoil could not finish the session: {failure}")

    async def __aenter__(self) -> Self:
        return self.__enter__()

    async def __aexit__(self, *exception: Any) -> None:
        await in_thread(self.__exit__, *exception)

    def put(self, config: Any, checkpoint: Any, metadata: Any, new_versions: Any) -> Any:
        return self._blocking().put(config, checkpoint, metadata, new_versions)

    async def aput(self, config: Any, checkpoint: Any, metadata: Any, new_versions: Any) -> Any:
        return await in_thread(self._bridged().put, config, checkpoint, metadata, new_versions)

    def put_writes(self, config: Any, writes: Sequence[Any], task_id: str, task_path: str = "") -> None:
        self._blocking().put_writes(config, writes, task_id, task_path)

    async def aput_writes(self, config: Any, writes: Sequence[Any], task_id: str, task_path: str = "") -> None:
        await in_thread(self._bridged().put_writes, config, writes, task_id, task_path)

    def delete_thread(self, thread_id: str) -> None:
        self._blocking().delete_thread(thread_id)

    async def adelete_thread(self, thread_id: str) -> None:
        await in_thread(self._bridged().delete_thread, thread_id)

    def delete_for_runs(self, run_ids: Sequence[str]) -> None:
        self._blocking().delete_for_runs(run_ids)

    async def adelete_for_runs(self, run_ids: Sequence[str]) -> None:
        await in_thread(self._bridged().delete_for_runs, run_ids)

    def copy_thread(self, source_thread_id: str, target_thread_id: str) -> None:
        self._blocking().copy_thread(source_thread_id, target_thread_id)

    async def acopy_thread(self, source_thread_id: str, target_thread_id: str) -> None:
        await in_thread(self._bridged().copy_thread, source_thread_id, target_thread_id)

    def prune(self, thread_ids: Sequence[str], *, strategy: str = "keep_latest") -> None:
        self._blocking().prune(thread_ids, strategy)

    async def aprune(self, thread_ids: Sequence[str], *, strategy: str = "keep_latest") -> None:
        await in_thread(self._bridged().prune, thread_ids, strategy)

    def get_tuple(self, config: Any) -> CheckpointTuple | None:
        return self.inner.get_tuple(config)

    async def aget_tuple(self, config: Any) -> CheckpointTuple | None:
        return await self.inner.aget_tuple(config)

    def list(self, config: Any, **conditions: Any) -> Iterator[CheckpointTuple]:
        return self.inner.list(config, **conditions)

    def alist(self, config: Any, **conditions: Any) -> AsyncIterator[CheckpointTuple]:
        return self.inner.alist(config, **conditions)

    def get_transcript(self, **arguments: Any) -> Any:
        return self.inner.get_transcript(**arguments)

    async def aget_transcript(self, **arguments: Any) -> Any:
        return await self.inner.aget_transcript(**arguments)

    def get_delta_channel_history(self, **arguments: Any) -> Any:
        return self.inner.get_delta_channel_history(**arguments)

    async def aget_delta_channel_history(self, **arguments: Any) -> Any:
        return await self.inner.aget_delta_channel_history(**arguments)

    def get_next_version(self, current: Any, channel: None) -> Any:
        return self.inner.get_next_version(current, channel)

    def with_allowlist(self, extra_allowlist: Any) -> Self:
        clone = copy.copy(self)
        clone.inner = self.inner.with_allowlist(extra_allowlist)
        return clone

    @property
    def config_specs(self) -> Any:
        return self.inner.config_specs

    @property
    def serde(self) -> Any:
        return self.inner.serde

    @serde.setter
    def serde(self, serde: Any) -> None:
        self.inner.serde = serde

    def _blocking(self) -> Recorder:
        return Recorder(self.inner, self._journal, self._code_version)

    def _bridged(self) -> Recorder:
        return Recorder(Bridge(self.inner, asyncio.get_running_loop()), self._journal, self._code_version)


@cache
def _without(cls: type, lacking: tuple[str, ...]) -> type:
    """LangGraph's tools learn what a saver can do from which methods its class overrides."""
    methods = {name: getattr(BaseCheckpointSaver, name) for name in lacking}
    return type(cls.__name__, (cls,), {**methods, "__module__": cls.__module__}) if lacking else cls
