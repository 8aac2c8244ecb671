import shutil
import subprocess
from datetime import UTC, datetime

import pytest

from verifier.reports import rendering
from verifier.reports.document import (
    Banner,
    Bullets,
    Code,
    Document,
    Facts,
    Heading,
    Mark,
    Mono,
    Paragraph,
    Section,
    Step,
    Table,
    Timeline,
)

pytestmark = pytest.mark.skipif(not shutil.which("pdftotext"), reason="needs pdftotext (poppler)")


def text_of(*blocks, title="Title", **options):
    document = Document(title, title, [Section(title, blocks)], **options)
    pdf = rendering.render(document, datetime.now(UTC))
    return subprocess.run(["pdftotext", "-raw", "-", "-"], input=pdf, capture_output=True, check=True).stdout.decode()


def everywhere(text):
    return [
        Banner("bad", "Tampered", text),
        Heading(text),
        Paragraph([text, Mono(text), Mark("good", text)]),
        Bullets([text]),
        Facts([(text, text)]),
        Table([text], [[text]]),
        Code(text),
        Timeline([Step("0", text, text)]),
    ]


@pytest.mark.parametrize("markup", ['#panic("x")', "*a* $b$ <c> @d", "] // -- ... 'e' \\n"])
def test_markup_stays_text(markup):
    assert "".join(text_of(*everywhere(markup)).split()).count("".join(markup.split())) == 13


def test_invisible_and_undrawable_characters_are_spelled_out():
    text = text_of(*everywhere("a\x00\ud83d\u202e\ue000\U00016b00\u3164b"), title="x\x00")
    assert "".join(text.split()).count("a‹U+0000›‹U+D83D›‹U+202E›‹U+E000›‹U+16B00›‹U+3164›b") == 13


def test_one_undrawable_character_does_not_cost_the_others():
    assert "Zoë Ωμέγα Жук ‹U+16B00›" in text_of(Paragraph("Zoë Ωμέγα Жук \U00016b00"))


def test_a_sample_of_every_script_renders():
    characters = "".join(map(chr, range(0x80, 0x20000, 97)))
    assert "the end" in text_of(Paragraph(characters), Code(characters), Paragraph("the end"))


def test_a_hash_can_be_copied_whole():
    assert "0123456789abcdef" * 4 in text_of(Facts([("Root", Mono("0123456789abcdef" * 4))]))


def test_overlong_text_is_cut_and_says_so():
    assert "(96,000 more characters)" in " ".join(text_of(Paragraph("x" * 100_000)).split())


def test_every_page_of_a_demo_is_marked():
    pages = text_of(*[Paragraph("line")] * 80, demo=True).split("\f")[:-1]
    assert len(pages) > 1
    assert all("not evidence" in page for page in pages)
    assert "DEMO" not in text_of(Paragraph("line"))
