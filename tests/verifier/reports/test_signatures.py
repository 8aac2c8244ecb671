import asyncio
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.serialization import pkcs12

from verifier.reports import certificates, rendering, signatures
from verifier.reports.document import Document, Paragraph, Section

NOW = datetime.now(UTC)
PEM = certificates.generate("Test site", NOW)
IDENTITY = certificates.load(PEM)
needs_pdfsig = pytest.mark.skipif(not shutil.which("pdfsig"), reason="needs pdfsig (poppler)")


@pytest.fixture(scope="module")
def unsigned():
    return rendering.render(Document("Report", "Test", [Section("One", [Paragraph("Text")])]), NOW)


@pytest.fixture(scope="module")
def signed(unsigned):
    return signatures.sign(unsigned, IDENTITY)


def pdfsig(pdf, folder):
    (folder / "report.pdf").write_bytes(pdf)
    return subprocess.run(["pdfsig", "-no-ocsp", folder / "report.pdf"], capture_output=True, text=True).stdout


@needs_pdfsig
def test_pdfsig_accepts_the_signature_and_notices_a_change(signed, tmp_path):
    output = pdfsig(signed, tmp_path)
    assert "Signature is Valid" in output and "Total document signed" in output and "ETSI.CAdES.detached" in output
    assert "Digest Mismatch" in pdfsig(signed.replace(b"Report: Test", b"Report: Best"), tmp_path)


def test_a_signed_file_is_intact_and_names_its_certificate(signed):
    assert signatures.check(signed) == signatures.Signature("intact", IDENTITY.certificate, len(signed))


def test_no_changed_byte_of_the_signed_range_goes_unnoticed(signed, unsigned):
    for at in [*range(0, len(unsigned), 397), *range(len(signed) - 500, len(signed), 7)]:
        assert signatures.check(signed[:at] + bytes([signed[at] ^ 1]) + signed[at + 1 :]).state != "intact"


def test_additions_cuts_and_unsigned_files_are_told_apart(signed, unsigned):
    states = [signatures.check(pdf).state for pdf in (signed + b"\n", signed[:-1], unsigned, b"")]
    assert states == ["extended", "broken", "absent", "absent"]


@needs_pdfsig
@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl")
def test_an_rsa_certificate_from_an_authority_signs(unsigned, tmp_path):
    for command in (
        "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout ca.key -out ca.pem -subj /CN=Authority",
        "req -x509 -newkey rsa:2048 -passout pass:secret -keyout key.pem -out own.pem -subj /CN=Acme -CA ca.pem "
        "-CAkey ca.key",
    ):
        subprocess.run(["openssl", *command.split()], cwd=tmp_path, capture_output=True, check=True)
    pem = b"".join((tmp_path / name).read_bytes() for name in ("ca.pem", "own.pem", "key.pem"))
    identity = certificates.load(pem, b"secret")
    assert not identity.self_signed and len(identity.chain) == 1
    pdf = signatures.sign(unsigned, identity)
    assert "Signature is Valid" in pdfsig(pdf, tmp_path) and "Common Name: Acme" in pdfsig(pdf, tmp_path)
    assert signatures.check(pdf).state == "intact"


def test_pkcs12_needs_its_password():
    encryption = serialization.BestAvailableEncryption(b"secret")
    data = pkcs12.serialize_key_and_certificates(b"site", IDENTITY.key, IDENTITY.certificate, None, encryption)
    assert certificates.load(data, b"secret").certificate == IDENTITY.certificate
    with pytest.raises(certificates.BadCertificate, match="password"):
        certificates.load(data, b"wrong")


def test_a_key_without_its_own_certificate_is_refused():
    key, marker, certificate = PEM.partition(b"-----BEGIN CERT")
    other = certificates.generate("Other", NOW).partition(marker)[2]
    for data, cause in (
        (key, "no readable certificate"),
        (marker + certificate, "no private key"),
        (key + marker + other, "No certificate belongs"),
    ):
        with pytest.raises(certificates.BadCertificate, match=cause):
            certificates.load(data)


def test_an_expired_certificate_is_refused():
    with pytest.raises(certificates.BadCertificate, match="valid only from"):
        IDENTITY.require_valid(NOW + certificates.LIFETIME + timedelta(days=1))


def test_signing_works_in_a_thread_that_runs_an_event_loop(unsigned):
    async def sign():
        return signatures.sign(unsigned, IDENTITY)

    with ThreadPoolExecutor(1) as thread:
        assert signatures.check(thread.submit(asyncio.run, sign()).result()).state == "intact"
