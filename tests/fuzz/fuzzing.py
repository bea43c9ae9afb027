"""Hypothesis on damaged input: a few seeded examples in the tests, and ten minutes for each parser in `make fuzz`."""

import os
import random
import re
import signal
import time
import traceback
import warnings

from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from bridge.support.errors import InputError, RunError

SECONDS = float(os.environ.get("HYPERPRISM_FUZZ_SECONDS", 0))
# It turns a hang into a failure, and measures nothing.
HANG = 60
TOKEN = re.compile(rb"[\w.+-]+|.", re.DOTALL)
NUMBERS = (
    b"0 -1 1 2 -0.0 0.5 90 2000 5e-324 1e-300 1e-9 1e6 1e9 1e18 1e308 -1e308 1e999 nan inf 99999999999999999999".split()
)
ODD = [
    *NUMBERS, b"true", b"null",
    *(bytes([code]) for code in b"\0\t\n\r \"#$&',-./:;<=>[\\]{}\xff"),
    b"", b"9" * 5000, b"[" * 3000, b"\xef\xbb\xbf",
    "\N{ARABIC-INDIC DIGIT THREE}".encode(), "\N{SUPERSCRIPT TWO}".encode(),
]  # fmt: skip


@st.composite
def damaged(draw, samples, words=()):
    """A sample in which a few words or signs were replaced, put in, cut out or repeated."""
    tokens = TOKEN.findall(draw(st.sampled_from(samples)))
    new = st.sampled_from([*ODD, *words]) | st.sampled_from(sorted(set(tokens))) | st.binary(max_size=3)
    # Hypothesis favours small integers, which would wear out the start of each sample.
    rng = random.Random(draw(st.integers(0, 2**32)))
    for _ in range(rng.choice([1, 1, 1, 2, 4])):
        numbers = [place for place, token in enumerate(tokens) if token[:1].isdigit()]
        if numbers and rng.random() < 0.5:
            # The syntax stays sound, so this goes deeper.
            tokens[rng.choice(numbers)] = rng.choice(NUMBERS)
            continue
        place, span = rng.randrange(len(tokens) + 1), rng.randint(1, 30)
        edits = [(1, [draw(new)])] * 3 + [(0, [draw(new)]), (span, []), (0, tokens[place : place + span])]
        cut, put = rng.choice(edits)
        tokens[place : place + cut] = put
    return b"".join(tokens)


def fuzz(strategy, attempt, examples=200):
    """`attempt` must return or refuse with a message. Both must happen, or the inputs would prove nothing."""
    counts, faults, deadline = {"accepted": 0, "refused": 0}, {}, time.monotonic() + SECONDS

    def hung(*_):
        raise TimeoutError

    @settings(
        max_examples=examples, derandomize=not SECONDS, phases=[Phase.generate], suppress_health_check=list(HealthCheck)
    )
    @given(strategy)
    def once(value):
        signal.alarm(HANG)
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("error", RuntimeWarning)
                attempt(value)
            counts["accepted"] += 1
        except (InputError, RunError):
            counts["refused"] += 1
        except Exception as error:
            ours = [
                frame for frame in traceback.extract_tb(error.__traceback__) if "site-packages" not in frame.filename
            ]
            kind = f"{type(error).__name__} at {os.path.basename(ours[-1].filename)}:{ours[-1].lineno}"
            faults[kind] = min(filter(None, [faults.get(kind), f"{error!s:.200} for {value!r:.900}"]), key=len)
        finally:
            signal.alarm(0)

    before = signal.signal(signal.SIGALRM, hung)
    try:
        once()
        while time.monotonic() < deadline:
            once()
    finally:
        signal.signal(signal.SIGALRM, before)
    print(counts, *(f"{kind}: {example}" for kind, example in faults.items()), sep="\n")
    assert list(faults) == []
    assert min(counts.values()) > 0
