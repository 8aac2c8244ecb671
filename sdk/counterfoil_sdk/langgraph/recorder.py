"""Each change to the inner saver, followed by its record. `saver` is the inner saver, or a `Bridge` to it."""

import copy
from collections.abc import Callable, Iterable, Sequence
from inspect import signature
from itertools import groupby
from typing import Any

from langgraph.checkpoint.base import WRITES_IDX_MAP, CheckpointTuple

from counterfoil_sdk.langgraph import entries, history, trail
from counterfoil_sdk.langgraph.bridge import Bridge
from counterfoil_sdk.langgraph.journal import Journal
from counterfoil_sdk.langgraph.stored import Place, Stored, digest_of, parent_of

_DELETIONS_A_RECORD = 10_000


class Recorder:
    def __init__(self, saver: Any, journal: Journal, code_version: str | None) -> None:
        self.saver = saver
        self.journal = journal
        self.code_version = code_version

    def put(self, config: Any, checkpoint: Any, metadata: Any, new_versions: Any) -> Any:
        # Taken first: LangGraph saves in the background, while the next node may change these very objects.
        state = entries.readable_state(checkpoint["channel_values"])
        stored_at = self.saver.put(config, checkpoint, metadata, new_versions)
        saved = CheckpointTuple(stored_at, checkpoint, metadata)
        entry = entries.checkpoint(self.saver, saved, state, config["configurable"].get("checkpoint_id"))
        self.journal.write(Place.of(stored_at).thread_id, {**entry, "code_version": self.code_version}, config)
        return stored_at

    def put_writes(self, config: Any, writes: Sequence[tuple[str, Any]], task_id: str, task_path: str) -> None:
        place, stored = Place.of(config), Stored(self.saver)
        writes = [(channel, _frozen(value)) for channel, value in writes]
        method = self.saver.inner.aput_writes if isinstance(self.saver, Bridge) else self.saver.put_writes
        path = {"task_path": task_path} if "task_path" in signature(method).parameters else {}  # LangGraph's own test
        self.saver.put_writes(config, writes, task_id, **path)
        if writes:
            digests = [stored.write_digest(channel, stored.as_stored(value)) for channel, value in writes]
            self.journal.write(place.thread_id, entries.writes(place, task_id, task_path, writes, digests), config)

    def delete_thread(self, thread_id: str) -> None:
        try:
            places = Stored(self.saver).places(str(thread_id))
        except ValueError:  # A thread that can no longer be read must still be deletable.
            places = []
        self._delete("delete_thread", places, lambda: self.saver.delete_thread(thread_id))

    def delete_for_runs(self, run_ids: Sequence[str]) -> None:
        places = [place for run in run_ids for place in Stored(self.saver).places(None, filter={"run_id": run})]
        self._delete("delete_for_runs", places, lambda: self.saver.delete_for_runs(run_ids))

    def prune(self, thread_ids: Sequence[str], strategy: str) -> None:
        places = [place for thread_id in thread_ids for place in Stored(self.saver).places(str(thread_id))]
        self._delete("prune", places, lambda: self.saver.prune(thread_ids, strategy=strategy))

    def copy_thread(self, source_thread_id: str, target_thread_id: str) -> None:
        """The copies are adopted, not vouched for: copying must not launder a thread that was tampered with."""
        self.saver.copy_thread(source_thread_id, target_thread_id)
        self.adopt(str(target_thread_id))

    def adopt(self, thread_id: str) -> int:
        self.journal.flush(thread_id)
        known = history.read(self.journal.client, thread_id, self.journal.session_ids(thread_id))
        adopted = 0
        for place in Stored(self.saver).places(thread_id):
            missing = list(self._unrecorded(place, known.get(place.digest, history.Recorded())))
            for entry in missing:
                self.journal.write(thread_id, entry)
            adopted += bool(missing)
        return adopted

    def verify_trail(self, thread_id: str, timeout: float) -> dict[str, Any]:
        self.journal.flush(thread_id)
        session_ids = self.journal.session_ids(thread_id)
        return trail.verify(self.journal.client, Stored(self.saver), thread_id, session_ids, timeout)

    def _unrecorded(self, place: Place, known: history.Recorded) -> Iterable[dict[str, Any]]:
        """Only what the site has never seen. What differs from its record stays a failure."""
        stored = Stored(self.saver)
        saved, literal = self.saver.get_tuple(place.config), stored.read(place)
        if saved is None or literal is None:
            return
        if known.deleted:
            known = history.Recorded()
        if known.about is None:
            state = entries.readable_state(saved.checkpoint["channel_values"])
            yield entries.checkpoint(self.saver, saved, state, parent_of(saved), adopted=True)
        pairs = zip(saved.pending_writes or (), literal.pending_writes or (), strict=False)
        for task_id, group in groupby(sorted(pairs, key=lambda pair: pair[0][0]), lambda pair: pair[0][0]):
            # Ordinary writes first, as LangGraph numbers them.
            both = sorted(group, key=lambda pair: pair[0][1] in WRITES_IDX_MAP)
            digests = [stored.write_digest(channel, value) for _, (_, channel, value) in both]
            slots = known.writes.get(digest_of(task_id), {})
            if len(digests) > len(slots) and all(candidates & set(digests) for candidates in slots.values()):
                written = [(channel, value) for (_, channel, value), _ in both]
                yield entries.writes(place, task_id, "", written, digests, adopted=True)

    def _delete(self, operation: str, places: list[Place], delete: Callable[[], None]) -> None:
        delete()
        stored = Stored(self.saver)
        for thread_id, group in groupby(sorted(places), lambda place: place.thread_id):
            gone = sorted(set(group) - set(stored.places(thread_id)))
            for start in range(0, len(gone), _DELETIONS_A_RECORD):
                some = gone[start : start + _DELETIONS_A_RECORD]
                self.journal.write(thread_id, entries.deletion(thread_id, operation, some))


def _frozen(value: Any) -> Any:
    """A copy that no reducer changes between storing and digesting, as `add_messages` does when it assigns ids."""
    try:
        return value if isinstance(value, BaseException) else copy.deepcopy(value)
    except Exception:
        return value
