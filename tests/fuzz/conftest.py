import socket

import pytest

from verifier.reports import rendering, signatures


@pytest.fixture(autouse=True)
def no_connections(monkeypatch):
    """Made-up input may hold an address. Nothing may be sent there."""

    def refuse(*arguments):
        pytest.fail(f"Input made the site reach for the network: {arguments}")

    monkeypatch.setattr(socket.socket, "connect", refuse)


@pytest.fixture
def no_typesetting(monkeypatch):
    monkeypatch.setattr(rendering, "render", lambda document, at: b"%PDF-" + document.reference.encode())
    monkeypatch.setattr(signatures, "sign", lambda pdf, *_: pdf)
