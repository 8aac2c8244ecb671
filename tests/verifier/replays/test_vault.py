import pytest

from ledger import keys
from verifier.replays import vault

OWNER = ("evidence", "session", "record")
VERSION_1 = bytes.fromhex("011988f872a5f545c7a7b8930eb24dc3b9d79afd537a1672d157cc872711fb")


@pytest.fixture(autouse=True)
def fixed_secret(monkeypatch):
    monkeypatch.setattr(keys, "derive", lambda purpose: purpose.encode().ljust(32, b"."))


def test_what_version_1_stored_stays_readable():
    assert vault.decrypt(VERSION_1, *OWNER) == b"[]"


def test_different_content_never_shares_a_nonce():
    assert vault.encrypt(b"[1]", *OWNER)[1:13] != vault.encrypt(b"[2]", *OWNER)[1:13]


def test_a_value_that_was_moved_cut_or_edited_does_not_open():
    assert vault.decrypt(VERSION_1, "evidence", "session", "other") is None
    for at in range(len(VERSION_1)):
        assert vault.decrypt(VERSION_1[:at], *OWNER) is None
        assert vault.decrypt(VERSION_1[:at] + bytes([VERSION_1[at] ^ 1]) + VERSION_1[at + 1 :], *OWNER) is None
