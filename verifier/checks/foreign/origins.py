"""An imported session's `origin`, and the rule that a session is never better than the file it came from."""

from copy import deepcopy
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import msgspec

from verifier.checks.foreign.detection import TITLES, open_importer
from verifier.checks.foreign.plainlog import CsvLog, JsonLog
from verifier.checks.foreign.trails import MAX_SESSIONS, Options, compare_root, warn_of_rewrites
from verifier.checks.results import Check, Digest, Finding, Outcome, Status, Unusable, Verdict

Judged = tuple[Outcome, str | None]
"""A trail's outcome and its recomputed root."""

_RECORD_LISTS = ("uncovered_records", "late_records", "resaved_records")


class Origin(msgspec.Struct, frozen=True, omit_defaults=True, tag_field="kind", tag="import"):
    """It is part of the session's header and outlives erasure, so it holds only digests, counts and codes."""

    format: str
    file_digest: Digest
    options_digest: Digest
    file_verdict: Verdict
    part: Annotated[int, msgspec.Meta(ge=0)]
    parts: Annotated[int, msgspec.Meta(ge=1, le=MAX_SESSIONS)]
    verdict: Verdict
    """On this session's part of the file, as are `reason`, `first_bad` and the roots."""
    reason: str | None = None
    first_bad: int | None = None
    root: Digest | None = None
    kept_root: Digest | None = None
    time_zone: str = ""
    encoding: str = ""

    @classmethod
    def of(cls, origin: dict[str, Any] | None) -> "Origin | None":
        """None unless the session was imported. Raises ValueError for an origin that this release cannot read."""
        return msgspec.convert(origin, cls) if origin and origin.get("kind") == "import" else None

    def as_json(self) -> dict[str, Any]:
        return msgspec.to_builtins(self)

    @property
    def title(self) -> str:
        return TITLES.get(self.format, self.format)

    @property
    def is_plain_log(self) -> bool:
        return self.format in (JsonLog.format, CsvLog.format)


def judge_again(path: Path, time_zone: str, encoding: str) -> list[Judged]:
    """Each trail of an original whose digest is right. Empty if this release can no longer read it."""
    try:
        with open_importer(path, Options(time_zone=time_zone, encoding=encoding)) as importer:
            return [(trail.outcome, trail.root) for trail in importer.trails()]
    except Unusable:
        return []


def check_original(outcome: Outcome, origin: Origin, found_digest: str | None, trails: list[Judged]) -> None:
    """Add the checks of the kept file. `trails` comes from `judge_again`; a plain log needs none."""
    intact = found_digest == origin.file_digest
    status: Status = "passed" if intact else "failed"
    outcome.checks.append(Check("original", "The imported file is unchanged", status, origin.file_digest, found_digest))
    if not intact:
        code, what = ("original_changed", "was changed") if found_digest else ("original_missing", "was removed")
        message = f"The file that this session was imported from {what} after the import."
        outcome.fail(Finding(code, message, None, origin.file_digest, found_digest))
    elif len(trails) == origin.parts:
        theirs, root = deepcopy(trails[origin.part])
        if origin.kept_root:
            compare_root(theirs, root, origin.kept_root)
        _merge(outcome, theirs)
    elif origin.is_plain_log:
        outcome.checks.append(Check("imported_hash", "Imported file: unchanged before the import", "unproved"))
    else:
        outcome.unproved("unknown_format", "This release cannot check the file that this session was imported from.")
    check_recorded_verdict(outcome, origin)


def check_recorded_verdict(outcome: Outcome, origin: Origin) -> None:
    """What was found at import stands, also where the file is erased, out of reach or not in a bundle."""
    outcome.limit("imported", "This session was imported. This site protects it only from the moment of import.")
    if origin.is_plain_log:
        message = "This session is protected from the moment of its import. The log carried no hashes, so nothing"
        outcome.unproved("no_hashes", f"{message} shows whether it was changed before then.")
    if origin.verdict == "tampered" and not any(found.code.startswith("imported_") for found in outcome.findings):
        message = "The file that this session came from had been tampered with before it was imported."
        outcome.fail(Finding("imported_tampered", message, origin.first_bad))
    elif origin.verdict == "unverified":
        outcome.unproved(origin.reason or "imported", "Part of the file that this session came from was never proved.")
    if not (origin.kept_root or origin.is_plain_log):
        warn_of_rewrites(outcome)


def _merge(outcome: Outcome, theirs: Outcome) -> None:
    for check in theirs.checks:
        title = f"Imported file: {_lower_first(check.title)}"
        outcome.checks.append(replace(check, name=f"imported_{check.name}", title=title))
    outcome.include(theirs, lambda message: f"In the imported file, {_lower_first(message)}", "imported_")
    for code, message in theirs.limits.items():
        outcome.limit(code, message)
    outcome.details["import"] = {name: theirs.details[name] for name in _RECORD_LISTS if name in theirs.details}


def _lower_first(sentence: str) -> str:
    return sentence[:1].lower() + sentence[1:]
