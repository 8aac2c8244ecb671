"""Capture a run for replay verification, in OpenMed's format.

Issue a grant, propose each action on a `Run`, move it through its states, and sign. The signed run is plain JSON: save
it for `counterfoil replay`, or send it to a site. It holds the frozen inputs in the clear, so treat it like them.
"""

import base64
import hashlib
import hmac
import json
import re
import secrets
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict, dataclass, field
from typing import Any

__all__ = ["Action", "Grant", "Run", "Scope", "issue_grant", "parts"]

_MANIFEST_VERSION = "openmed.agent.deterministic_replay.v1"
_LEDGER_VERSION = "openmed.agent.action_ledger.v1"
_GRANT_VERSION = "openmed.agent.capability_grant.v1"
_DOMAIN_PART = r"[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?"
_QUALIFIED = (
    rf"(?=[^/]{{,253}}/){_DOMAIN_PART}(\.{_DOMAIN_PART})+/[a-z][a-z0-9-]{{,63}}(@(0|[1-9]\d*)(\.(0|[1-9]\d*)){{2}})?"
)
_COMES_AFTER = {
    "approved": {"proposed"},
    "attempted": {"proposed", "approved"},
    "committed": {"attempted"},
    "rejected": {"proposed", "approved", "attempted"},
}


@dataclass(frozen=True, order=True)
class Scope:
    """One thing an agent may do. Each member reads `KIND:DOMAIN/NAME`, with an optional `@1.2.3`."""

    tool: str
    resource: str
    action: str
    policy_profile: str

    def __post_init__(self) -> None:
        for name, value in asdict(self).items():
            kind = name.removesuffix("_profile")
            _require(rf"(?=.{{,512}}\Z){kind}:{_QUALIFIED}", value, f"{name} must read like {kind}:shop.example/name.")


@dataclass(frozen=True)
class Grant:
    """Signed permission for some scopes, until just before `expires_at` (Unix seconds). Made by `issue_grant`."""

    scopes: tuple[Scope, ...]
    expires_at: int
    key_id: str
    signature: str

    def allows(self, request: Scope, at: float | None = None) -> bool:
        """Ask before acting: a `Run` records an overstep faithfully, and does not prevent it."""
        return request in self.scopes and (time.time() if at is None else at) < self.expires_at

    def as_json(self) -> dict[str, Any]:
        return {**_grant_terms(self.scopes, self.expires_at, self.key_id), "signature": self.signature}

    @classmethod
    def from_json(cls, members: dict[str, Any]) -> "Grant":
        """For a grant issued by another process, so that the agent need not hold the grant key."""
        scopes = tuple(sorted(Scope(**scope) for scope in members["constraints"]))
        return cls(scopes, members["expires_at"], members["key_id"], members["signature"])


def issue_grant(scopes: Iterable[Scope], *, key: bytes | str, key_id: str, expires_at: float) -> Grant:
    allowed, expiry = tuple(sorted(set(scopes))), _seconds(expires_at)
    if not allowed:
        raise ValueError("A grant needs at least one scope.")
    _require(r"[a-z][a-z0-9._-]{,127}", key_id, "key_id must be a lower-case name, such as shop-grants.")
    return Grant(allowed, expiry, key_id, _mac(_key(key), _json(_grant_terms(allowed, expiry, key_id))))


@dataclass(eq=False, repr=False)
class Action:
    """One step of a run, made by `Run.propose`. Pass `role` where someone other than the agent makes a move."""

    id: str
    state: str
    _run: "Run"
    _captured_at: int
    _subject: dict[str, Any]
    _grant: Grant
    _request: Scope
    _frozen: dict[str, bytes] = field(default_factory=dict)

    def approve(self, *, role: str | None = None) -> None:
        self._run._move(self, "approved", role)

    def attempt(self, *, role: str | None = None) -> None:
        """Call just before the tool. The grant's expiry is judged at this moment."""
        self._run._move(self, "attempted", role)

    def commit(self, response: Any = b"", *, role: str | None = None) -> None:
        """The tool call took effect: freeze its response."""
        self._run._move(self, "committed", role, _frozen(response))

    def reject(self, response: Any = b"", *, role: str | None = None) -> None:
        """The action was turned down, or its call failed."""
        self._run._move(self, "rejected", role, _frozen(response))


class Run:
    """Collects actions, from any thread. Inputs are frozen when given: bytes as is, text as UTF-8, the rest as JSON."""

    def __init__(self, *, key: bytes | str, role: str, clock: Callable[[], float] = time.time) -> None:
        self.id = "run_" + secrets.token_hex(16)
        self._key, self._role, self._clock = _key(key), _role(role), clock
        self._actions: list[Action] = []
        self._ledger: list[dict[str, Any]] = []
        self._lock = threading.Lock()

    def propose(
        self,
        grant: Grant,
        request: Scope,
        *,
        tool_contract: Any,
        policy: Any,
        model: Any,
        resources: Iterable[str] = (),
    ) -> Action:
        """Begin an action. `resources` names what it touches; only keyed digests of the names are kept."""
        given = {"tool_contract": tool_contract, "policy_snapshot": policy, "model_configuration": model}
        frozen = {name: _frozen(value) for name, value in given.items()}
        if not all(frozen.values()):
            raise ValueError("tool_contract, policy and model must not be empty.")
        names = [resources] if isinstance(resources, str) else resources
        refs = sorted({_digest(_mac(self._key, b"resource\0" + name.encode()).encode()) for name in names})
        if len(refs) > 32:
            raise ValueError("An action names at most 32 resources.")
        subject = {
            "grant_digest": _digest(_json(grant.as_json())),
            "tool_digest": _digest(frozen["tool_contract"]),
            "resource_refs": refs,
        }
        frozen["tool_response"] = b""
        now = _seconds(self._clock())
        action = Action("act_" + secrets.token_hex(16), "proposed", self, now, subject, grant, request, frozen)
        with self._lock:
            self._actions.append(action)
            self._enter(action, self._role)
        return action

    def sign(self) -> dict[str, Any]:
        """The run so far, as `{manifest, ledger, evidence}`. Unfinished actions are signed as they stand."""
        with self._lock:
            if not self._actions:
                raise ValueError("A run needs at least one action.")
            steps: list[dict[str, Any]] = []
            for action in self._actions:
                steps.append(self._step(action, steps[-1]["artifact_digest"] if steps else None))
            manifest = {
                "schema_version": _MANIFEST_VERSION,
                "run_id": self.id,
                "ledger_head_digest": self._ledger[-1]["entry_digest"],
                "steps": steps,
            }
            return {
                "manifest": {**manifest, "signature": _mac(self._key, _json(manifest))},
                "ledger": [{**entry, "resource_refs": list(entry["resource_refs"])} for entry in self._ledger],
                "evidence": [_evidence(action) for action in self._actions],
            }

    def _move(self, action: Action, state: str, role: str | None, response: bytes = b"") -> None:
        actor = self._role if role is None else _role(role)
        with self._lock:
            if action.state not in _COMES_AFTER[state]:
                raise ValueError(f"An action that is {action.state} cannot become {state}.")
            if state == "attempted":
                action._captured_at = _seconds(self._clock())
            action.state, action._frozen["tool_response"] = state, response
            self._enter(action, actor)

    def _enter(self, action: Action, role: str) -> None:
        entry = {
            "schema_version": _LEDGER_VERSION,
            "run_id": self.id,
            "action_id": action.id,
            "sequence": len(self._ledger),
            "state": action.state,
            "actor_role": role,
            **action._subject,
            "previous_digest": self._ledger[-1]["entry_digest"] if self._ledger else None,
        }
        self._ledger.append({**entry, "entry_digest": _digest(_json(entry))})

    def _step(self, action: Action, previous: str | None) -> dict[str, Any]:
        step = {
            "action_id": action.id,
            "captured_at": action._captured_at,
            "grant_digest": action._subject["grant_digest"],
            "tool_digest": action._subject["tool_digest"],
            "policy_digest": _mac(self._key, b"policy\0" + action._frozen["policy_snapshot"]),
            "response_digest": _mac(self._key, b"response\0" + action._frozen["tool_response"]),
            "model_digest": _mac(self._key, b"model\0" + action._frozen["model_configuration"]),
        }
        link = {**step, "previous_artifact_digest": previous, "schema_version": _MANIFEST_VERSION}
        return {**step, "artifact_digest": _digest(_json(link))}


def parts(signed: dict[str, Any], max_bytes: int = 8 << 20) -> Iterator[dict[str, Any]]:
    """Cut a signed run into bodies for `POST sessions/ID/replays/`, with about `max_bytes` of items in each."""
    lists = {"steps": signed["manifest"]["steps"], "ledger": signed["ledger"], "evidence": signed["evidence"]}
    cuts: list[dict[str, list[Any]]] = [{name: [] for name in lists}]
    size = 0
    for name, items in lists.items():
        for item in items:
            length = len(_json(item)) + 1
            if size and size + length > max_bytes:
                cuts.append({name: [] for name in lists})
                size = 0
            cuts[-1][name].append(item)
            size += length
    for index, cut in enumerate(cuts):
        manifest = {**signed["manifest"], "steps": cut.pop("steps")}
        yield {"manifest": manifest, **cut, "part": index, "parts": len(cuts)}


def _evidence(action: Action) -> dict[str, Any]:
    encoded = {name: base64.b64encode(data).decode() for name, data in action._frozen.items()}
    return {"grant": action._grant.as_json(), "request": asdict(action._request), **encoded}


def _grant_terms(scopes: Iterable[Scope], expires_at: int, key_id: str) -> dict[str, Any]:
    constraints = [dict(vars(scope)) for scope in scopes]
    return {"schema_version": _GRANT_VERSION, "constraints": constraints, "expires_at": expires_at, "key_id": key_id}


def _frozen(value: Any) -> bytes:
    if isinstance(value, bytes | bytearray | memoryview):
        return bytes(value)
    return value.encode(errors="surrogatepass") if isinstance(value, str) else _json(value)


def _key(key: bytes | str) -> bytes:
    material = key.encode() if isinstance(key, str) else key
    if not isinstance(material, bytes) or len(material) < 32:
        raise ValueError("A key is text or bytes, at least 32 bytes long.")
    return material


def _role(role: str) -> str:
    _require(r"role:[a-z][a-z0-9.-]{,62}/[a-z][a-z0-9-]{,63}", role, "role must read like role:shop.example/agent.")
    return role


def _seconds(moment: float) -> int:
    if not 0 <= moment < 2**63:
        raise ValueError("A time is a number of seconds since 1970.")
    return int(moment)


def _require(pattern: str, value: str, advice: str) -> None:
    if not isinstance(value, str) or not re.fullmatch(pattern, value, re.ASCII):
        raise ValueError(advice)


def _json(value: Any) -> bytes:
    return json.dumps(value, sort_keys=True, separators=(",", ":")).encode()


def _digest(data: bytes) -> str:
    return "sha256:" + hashlib.sha256(data).hexdigest()


def _mac(key: bytes, data: bytes) -> str:
    return "hmac-sha256:" + hmac.digest(key, data, "sha256").hex()
