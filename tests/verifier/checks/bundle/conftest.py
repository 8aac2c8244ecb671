import pytest

from verifier.reports import rendering, signatures


@pytest.fixture(autouse=True)
def no_typesetting(monkeypatch):
    """To a bundle the PDF is only bytes, and making a real one is most of a report's cost."""
    monkeypatch.setattr(rendering, "render", lambda document, at: b"%PDF-" + document.reference.encode())
    monkeypatch.setattr(signatures, "sign", lambda pdf, *_: pdf)
