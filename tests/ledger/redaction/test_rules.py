import random

import pytest

from ledger.redaction import patterns
from ledger.redaction.rules import MARK, MAX_LISTED_PATHS, Redaction, compiled

# Built from parts, so that secret scanners do not take this file for a leak.
TAIL = "A1b2C3d4E5f6G7h8I9j0K1l2M3n4O5p6Q7r8"
PEM = "-----BEGIN RSA PRIVATE" + " KEY-----\nMIIE\nabc+/=\n-----END RSA PRIVATE" + " KEY-----"
PREFIXES = ["sk-", "sk-ant-api03-", "sk-proj-", "ghp_", "github_pat_", "glpat-", "xoxb-", "sk_live_", "hf_", "AIza"]
TOKENS = [*(prefix + TAIL for prefix in PREFIXES), "AKIA" + "IOSFODNN7EXAMPLE", f"eyJ{TAIL}.eyJ{TAIL}.{TAIL}", PEM]
SECRET_KEYS = """
    api_key apiKey APIKey apikey X-Api-Key OPENAI_API_KEY password PGPASSWORD password2 Authorization token
    refreshToken client_secret secret_value aws_secret_access_key Set-Cookie credentials private_key_b64
"""
ORDINARY_KEYS = """
    max_tokens maxTokens prompt_tokens token_count tokenizer next_page_token time_to_first_token key sort_key
    author secretary prior_authorization password_changed_at state_hash value
"""


def redact(value, keys=(), extra=()):
    redaction = Redaction(compiled(tuple(keys), tuple(extra)))
    return redaction.value(value), redaction.paths


@pytest.mark.parametrize("key", SECRET_KEYS.split())
def test_values_under_secret_looking_keys_are_removed(key):
    assert redact({"a": [{key: "hunter2"}]}) == ({"a": [{key: MARK}]}, [f"/a/0/{key}"])


@pytest.mark.parametrize("key", ORDINARY_KEYS.split())
def test_ordinary_keys_are_left_alone(key):
    assert redact({key: 4096}) == ({key: 4096}, [])


def test_a_secret_of_any_type_goes_but_flags_and_blanks_stay():
    state = {"credentials": {"user": "a"}, "passcode": 0, "has_password": True, "token": None, "secret": ""}
    assert redact(state) == ({**state, "credentials": MARK, "passcode": MARK}, ["/credentials", "/passcode"])


@pytest.mark.parametrize("token", TOKENS, ids=lambda token: token[:8])
def test_well_known_tokens_are_removed_from_text(token):
    assert redact({"a/b": f"Use {token} é\ud83d"}) == ({"a/b": f"Use {MARK} é\ud83d"}, ["/a~1b"])


@pytest.mark.parametrize(
    "template",
    [
        "postgres://app:%s@db/x",
        "curl -H 'Authorization: Basic %s'",
        "GET /x?api_key=%s&max_tokens=5&sort_key=a",
        '{"user": "a", "password": "%s"}',
        '"{\\"apiKey\\":\\"%s\\"}"',
        "connect(password='%s')",
    ],
)
def test_credentials_inside_text_are_removed(template):
    assert redact(template % "hunter2")[0] == template % MARK


@pytest.mark.parametrize(
    "text", ["a risk-adjusted-return-on-capital-model", "Bearer bonds", "Reset your password: click here", "ab" * 32]
)
def test_prose_and_digests_are_left_alone(text):
    assert redact(text) == (text, [])


def test_a_name_and_value_pair_counts_as_a_key():
    assert redact([{"name": "API_KEY", "value": "x"}]) == ([{"name": "API_KEY", "value": MARK}], ["/0/value"])


def test_tokens_used_as_keys_leave_no_trace_and_lose_no_value():
    cleaned, paths = redact({TOKENS[3]: 1, TOKENS[0]: {"password": "x"}})
    assert cleaned == {MARK: 1, f"{MARK} 2": {"password": MARK}}
    assert TAIL not in str(paths)


def test_a_project_adds_keys_and_patterns():
    state = {"customerSSN": "1", "spin": 2, "note": "NI AB123456C, card 4111", "args": '{"pin": 1234}'}
    cleaned, _ = redact(state, ["ssn", "PIN"], [r"[A-Z]{2}\d{6}[A-D]", r"card (?P<secret>\d+)"])
    assert cleaned == {"customerSSN": MARK, "spin": 2, "note": f"NI {MARK}, card {MARK}", "args": f'{{"pin": {MARK}}}'}


def test_a_digest_is_not_taken_for_a_card_number():
    digest = "4111111111111111" + "ab" * 24
    assert redact({"saved_digest": digest, "other": digest}, extra=[r"\d{16}"])[1] == ["/other"]


def test_the_most_keys_that_a_project_may_have_still_work():
    keys = [chr(0x4E00 + n) + "é" * 99 for n in range(200)]
    assert redact({keys[-1]: 1, "url": f"?{keys[0]}=1"}, keys)[0] == {keys[-1]: MARK, "url": f"?{keys[0]}={MARK}"}


def test_overlapping_matches_are_removed_together():
    assert redact("xabcdx", extra=["abc", "bcd"])[0] == f"x{MARK}x"


def test_the_list_of_paths_is_capped_but_the_redaction_is_not():
    redaction = Redaction(compiled())
    assert redaction.value([{"password": "x"}] * 1500) == [{"password": MARK}] * 1500
    assert (len(redaction.paths), redaction.count) == (MAX_LISTED_PATHS, 1500)


@pytest.mark.parametrize("start", [patterns.WINDOW - 3, 2 * patterns.WINDOW - 3, 3 * patterns.WINDOW])
@pytest.mark.parametrize("length", [6, 5 * patterns.WINDOW])
def test_a_match_is_removed_whole_wherever_windows_fall(start, length):
    text = " " * start + "ID" + "é" * length + " " * 200_000
    assert redact(text, extra=["IDé+"])[0] == " " * start + MARK + " " * 200_000


def test_the_edge_of_a_window_is_not_the_edge_of_the_text():
    text = "7" * 300_000
    assert redact(text, extra=[r"\b7{4}\b"]) == (text, [])


@pytest.mark.parametrize(
    ("pattern", "cause"),
    [("(", "missing"), (r"(a)\1", "back-ref"), ("a*", "empty"), (r"\pL{50}", "complex"), ("a" * 501, "at most")],
)
def test_a_bad_pattern_is_refused_with_its_cause(pattern, cause):
    with pytest.raises(patterns.InvalidPattern, match=cause):
        patterns.compile_checked(pattern)


def test_a_pattern_that_would_backtrack_for_ever_is_harmless():
    assert redact("a" * 100_000 + "!", extra=["(a+)+$"])[1] == []


@pytest.mark.parametrize("pattern", ["a[ab]{200}c", "[ab]*c|a"])
def test_a_slow_search_is_stopped_at_the_deadline(pattern):
    text = "".join(random.Random(1).choices("ab", k=10_000)) * 3000
    with pytest.raises(patterns.TooSlow):
        Redaction(compiled((), (pattern,)), patterns.Deadline(0.1)).value(text)


@pytest.mark.parametrize(
    "template",
    [
        '{"query_string": "a=1&api_key=%s"}',
        "get(cache_key='/x?password=%s')",
        "key=/x?token=%s",
        '{"password_confirmation": "%s"}',
        "?password2=%s&a=1",
        "API_KEY_B64=%s",
        '{"secretValue": "%s"}',
    ],
)
def test_a_pair_in_text_is_found_inside_a_harmless_one_and_under_a_qualified_key(template):
    assert redact(template % "hunter2")[0] == template % MARK


def test_a_mapping_that_the_sdk_wrote_as_pairs_keeps_no_secret():
    state = {"$map": [["api_key", "hunter2"], [1, "password"], "odd"], "fields": [["password", "email"]]}
    assert redact(state) == ({**state, "$map": [["api_key", MARK], [1, "password"], "odd"]}, ["/$map/0/1"])
