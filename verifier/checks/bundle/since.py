"""`--since`: hold a bundle against an older one, which the site can no longer change."""

from dataclasses import dataclass

from ledger.format import merkle
from verifier.checks.bundle import manifest, outline
from verifier.checks.bundle.archive import Archive
from verifier.checks.bundle.opening import Bundle, UnknownFormat, open_bundle
from verifier.checks.bundle.sessions import Extent, SessionCheck
from verifier.checks.bundle.trust import Pins
from verifier.checks.results import Check, Finding, Outcome, Status, Unusable

_TITLE = "The site log extends the one in the older bundle"


@dataclass(frozen=True)
class Older:
    bundle: Bundle
    extents: dict[str, Extent]
    """For each session that is in both bundles."""


def read_older(outcome: Outcome, archive: Archive, newer: Bundle) -> Older | None:
    """None if the older bundle cannot be attributed to the same site. Its sessions may have any verdict."""
    own = Outcome()
    try:
        bundle = open_bundle(own, archive, Pins.of(newer.trust.readable.all))
    except UnknownFormat:
        raise Unusable("A later release of Counterfoil made it.") from None
    if own.findings:
        raise Unusable(f"It is not as it was signed. {own.findings[0].message}")
    if bundle.signer not in bundle.trust.trusted.forward:
        message = "The older bundle is signed by a key that does not lead to this one's, so they cannot be compared."
        outcome.unproved("unknown_signer", message)
        outcome.checks.append(Check("since", _TITLE, "unproved"))
        return None
    wanted, extents = {statement.id for statement in newer.manifest.sessions}, {}
    for statement in bundle.manifest.sessions:
        if statement.id in wanted:
            check = SessionCheck(archive, statement, bundle.trust, bundle.head)
            check.run()
            if check.extent:
                extents[statement.id] = check.extent
    return Older(bundle, extents)


def check_extension(outcome: Outcome, older: Bundle, newer: Bundle) -> None:
    old, new = older.head, newer.head
    status: Status = "unproved"
    if old is None or new is None:
        outcome.unproved("log_broken", "One of the bundles has no sound log head, so their logs cannot be compared.")
    elif old.log != new.log:
        message = "The site has replaced its log since the older bundle, so the one cannot extend the other. Ask why."
        outcome.unproved("log_replaced", message)
    elif old.size > new.size:
        if older.manifest.created_at > newer.manifest.created_at and _extends(newer, older) is not False:
            raise Unusable("The bundle given with --since is the newer of the two. Swap them.")
        message = (
            f"The site log has {new.size:,} entries, but had {old.size:,} in the older bundle: it was rolled back."
        )
        outcome.fail(Finding("log_rolled_back", message, None, str(old.size), str(new.size)))
        status = "failed"
    elif (extends := _extends(older, newer)) is None:
        message = (
            f"This bundle has no proof from the older one's log of {old.size:,} entries. "
            "A site includes one for every report that it remembers issuing, so ask why."
        )
        outcome.unproved("no_consistency_proof", message)
    elif extends:
        status = "passed"
    else:
        message = f"The site log was rewritten: its first {old.size:,} entries are not those of the older bundle."
        outcome.fail(Finding("log_rewritten", message, None, old.root.hex()))
        status = "failed"
    root = old.root.hex() if old else None
    outcome.checks.append(Check("since", _TITLE, status, root, root if status == "passed" else None))


def _extends(older: Bundle, newer: Bundle) -> bool | None:
    """None if the newer outline is not cut at the older size, and what can be compared agrees."""
    assert older.head and newer.head
    if older.head.size == newer.head.size:
        return older.head.root == newer.head.root
    nodes = merkle.cover(0, older.head.size)
    before, now = _trace(older, nodes), _trace(newer, nodes)
    if len(now) == len(nodes):
        return merkle.root_at(older.head.size, lambda asked: [now[node] for node in asked]) == older.head.root
    return False if any(before.get(node, digest) != digest for node, digest in now.items()) else None


def _trace(bundle: Bundle, nodes: list[merkle.Node]) -> dict[merkle.Node, bytes]:
    assert bundle.head
    try:
        return outline.trace(bundle.archive.lines(manifest.OUTLINE), bundle.head, nodes)
    except merkle.ProofError:
        return {}  # a broken log has no outline, and a false one was reported on opening
