"""Seeded damage to sound input. FUZZ_SCALE multiplies the number of cases, and FUZZ_SEED draws other ones."""

import json
import os
import signal
from contextlib import contextmanager, suppress
from random import Random

SCALE = float(os.environ.get("FUZZ_SCALE", "1"))
SEED = int(os.environ.get("FUZZ_SEED", "0"))

_HANG_CPU_SECONDS = 20
_SPLINTERS = [
    *(bytes([byte]) for byte in b'\x00\n\r "\\[]{},:-+=/.0e\x7f\x80\xff'),
    *(text.encode(errors="surrogatepass") for text in ["\ud800", "\\ud800", "\\u0000", "\ufeff", "\u2028", "٣", "²"]),
    *(b"\n\n", "— ".encode(), b"null", b"NaN", b"9" * 5000, b"[" * 5000, b"\xff" * 8, b"\x00" * 8),
]
_ODD_JSON = [
    *["null", "true", "0", "-1", "1.5", "-0.0", "1e400", "1e9999", "NaN", str(2**31), str(2**63), str(-(2**63) - 1)],
    *["9" * 400, "9" * 5000, "[]", "{}", "[null]", "[[]]", "[{}]", '{"":{}}', "[[0,9223372036854775807]]"],
    *("[" * depth + "]" * depth for depth in (60, 130, 3000)),
    *map(json.dumps, ["", " ", "\x00", "\ud800", "a\nb", "\u202e", "٣", "../x", "x" * 5000, "0" * 64, "z" * 64]),
    *map(json.dumps, ["0001-01-01T00:00:00+23:59", "9999-12-31T23:59:59.999999-23:59", "0000-00-00", "9999-12-31"]),
]
_HOLE = "hole-7f3a"


class Hang(BaseException):
    """Not an Exception, so that the code under test cannot swallow it."""


def mutants(sound, count):
    """Damaged copies of some bytes. JSON, also a line at a time, is mostly kept well-formed, so as to get further."""
    for number in range(round(count * SCALE)):
        dice, data = Random(f"{SEED}/{number}/{len(sound)}"), sound
        for _ in range(dice.choice([1, 1, 1, 2, 4])):
            data = (dice.random() < 0.7 and _reshaped(data, dice)) or _scratched(data, dice)
        if data != sound:
            yield data


@contextmanager
def trying(data):
    """Names the input in any failure, and ends a hang. CPU time is counted, so a busy machine does no harm."""

    def hang(*_):
        raise Hang

    usual = signal.signal(signal.SIGPROF, hang)
    signal.setitimer(signal.ITIMER_PROF, _HANG_CPU_SECONDS)
    try:
        yield
    except BaseException as error:
        error.add_note(f"The input was {data!r:.3000}")
        raise
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, usual)


def _scratched(data, dice):
    start = dice.randrange(len(data) + 1)
    end = start + dice.choice([0, 1, 1, 4, dice.randrange(len(data) + 1)])
    flipped = bytes(byte ^ 1 << dice.randrange(8) for byte in data[start : start + 1]) + data[start + 1 : end]
    piece = dice.choice([b"", flipped, flipped, data[start:end] * 2, *dice.choices(_SPLINTERS, k=3)])
    return data[:start] + piece + data[end:]


def _reshaped(data, dice):
    with suppress(ValueError, RecursionError):
        return _with_one_change(json.loads(data), dice)
    with suppress(ValueError, RecursionError):
        lines = data.split(b"\n")
        index = dice.randrange(len(lines))
        lines[index] = _with_one_change(json.loads(lines[index]), dice)
        return b"\n".join(lines)
    return None


def _with_one_change(value, dice):
    top = [value]
    places = list(_places(top))
    holder, key = dice.choice(places)
    move = dice.random()
    if move < 0.12 and holder is not top:
        del holder[key]
    elif move < 0.2 and isinstance(holder, list):
        holder.insert(key, holder[key])
    elif move < 0.3:
        donor, name = dice.choice(places)
        holder[key] = json.loads(json.dumps(donor[name]))
    elif move < 0.45 and isinstance(holder[key], str):
        holder[key] = _scratched(holder[key].encode(errors="replace"), dice).decode(errors="surrogateescape")
    else:
        holder[key] = _HOLE
    return json.dumps(top[0], separators=(",", ":")).replace(f'"{_HOLE}"', dice.choice(_ODD_JSON)).encode()


def _places(holder):
    for key in holder if isinstance(holder, dict) else range(len(holder)):
        yield holder, key
        if isinstance(holder[key], dict | list):
            yield from _places(holder[key])
