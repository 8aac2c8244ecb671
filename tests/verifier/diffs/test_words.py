import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from verifier.diffs import words


def marked(before, after):
    return tuple("".join(f"<{r.text}>" if r.changed else r.text for r in side) for side in words.mark(before, after))


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("Offer <12>% off today.", "Offer <18>% off today."),
        ("Pay <1,250.00> now", "Pay <1,520.00> now"),
        ("It is approved", "It is <not >approved"),
        ("The <quick brown> fox", "The <slow red> fox"),
        ("申请已<批准>。", "申请已<拒绝>。"),
        ("a< >b", "a<\n>b"),
    ],
)
def test_only_the_changed_words_are_marked(before, after):
    plain = (text.replace("<", "").replace(">", "") for text in (before, after))
    assert marked(*plain) == (before, after)


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(*[st.text("ab 1.,\n\x00批")] * 2)
def test_runs_give_the_texts_back_and_agree_on_what_stayed(before, after):
    old, new = words.mark(before, after)
    assert ["".join(run.text for run in side) for side in (old, new)] == [before, after]
    assert "".join(run.text for run in old if not run.changed) == "".join(run.text for run in new if not run.changed)
