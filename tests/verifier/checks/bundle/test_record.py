import json

import pytest

from ledger import progress, sitelog
from tests.bundles import codes, erase
from verifier.checks.bundle import recognises, verify_path
from verifier.checks.results import Unusable


def download(site, session, sequence):
    return site.agent.get(f"sessions/{session.id}/records/{sequence}/evidence/")


def check(site, content, trusting=True):
    path = site.home.parent / "record.json"
    path.write_bytes(content if isinstance(content, bytes) else json.dumps(content, indent=2).encode())
    assert recognises(path)
    return verify_path(path, [str(sitelog.public_key())] if trusting else [])


def test_one_record_verifies_without_the_others(site):
    content = download(site, site.session(5, external_id="Private case"), 3).content
    assert b"Reason 3" in content and content.count(b"Reason") == 1 and b"Private case" not in content
    assert check(site, content).verdict == check(site, json.loads(content)).verdict == "verified"
    assert "single_record" in check(site, content).limits
    outcome = check(site, content, trusting=False)
    assert outcome.verdict == "unverified" and sitelog.public_key().fingerprint in outcome.summary


def test_every_field_of_the_record_its_session_and_its_entry_is_covered(site):
    content = download(site, site.session(5), 3).content
    for pick in (lambda file: file["record"], lambda file: file["session"], lambda file: file["log"][0]["entry"]):
        for name, value in pick(json.loads(content)).items():
            if value is not None:
                file = json.loads(content)
                other = (
                    {**value, "x": 1} if isinstance(value, dict) else value + (1 if isinstance(value, int) else "00")
                )
                pick(file)[name] = "progress" if name == "kind" else other
                assert check(site, file).verdict == "tampered", name
    file = json.loads(content)
    assert codes(check(site, {**file, "path": file["path"][::-1]})) == ["root_mismatch"]
    for broken in ({**file, "approved": True}, {**file, "log": []}, content[:-9]):
        with pytest.raises(Unusable, match="cannot be read as a record"):
            check(site, broken)


def test_a_record_cannot_borrow_another_sessions_seal(site):
    ours, theirs = (json.loads(download(site, site.session(), 0).content) for _ in "12")
    assert codes(check(site, {**ours, "log": theirs["log"]})) == ["session_changed"]


def test_a_record_of_an_open_session_waits_for_the_log(site):
    session = site.session(seal=False)
    assert download(site, session, 1).json()["code"] == "not_logged_yet"
    progress.log_progress()
    assert check(site, download(site, session, 1).content).reason == "open"


def test_a_blank_record_needs_its_erasure(site):
    session = site.session()
    erase(site, session, 1)
    file = json.loads(download(site, session, 1).content)
    assert check(site, file).verdict == "verified" and "erased" in check(site, file).limits
    assert codes(check(site, {**file, "log": file["log"][:1]})) == ["body_missing"]
