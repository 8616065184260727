"""A changed run's response, against those of unchanged runs."""

import random
from base64 import b64encode
from uuid import UUID

import pytest

from tabmate.analysis.fix.likeness import Likeness, likeness


def page(chance, rows):
    token, key = b64encode(chance.randbytes(20)).decode(), UUID(int=chance.getrandbits(128))
    time = f"2030-01-01T10:{chance.randrange(60):02}:07.{chance.randrange(10**6):06}+00:00"
    items = "".join(f"<li>{name}: {count}</li>" for name, count in rows)
    return f'<form data-at="{time}"><input value="{token}" id="{key}"><ul>{items}</ul></form>'.encode()


@pytest.mark.parametrize("seed", range(20))
def test_times_and_tokens_may_differ_and_nothing_else(seed):
    chance = random.Random(seed)
    rows = [(f"book{number}", chance.randrange(3)) for number in range(chance.randrange(2, 6))]
    unchanged = [page(chance, rows), page(chance, rows)]
    (name, count), *others = rows

    assert likeness(page(chance, rows), unchanged) is Likeness.SAME_BUT_FOR_NOISE
    for changed in (rows[::-1], others, [*rows, rows[0]], [(name, count + 1), *others]):
        assert likeness(page(chance, changed), unchanged) is Likeness.DIFFERENT


def test_with_no_noise_not_even_a_space_may_differ():
    assert likeness(b"a  b", [b"a b", b"a b"]) is Likeness.DIFFERENT


def test_runs_that_differ_in_shape_are_compared_by_what_they_share():
    unchanged = [b"<p> x y </p> <b> 3 </b>", b"<p> z </p> <b> 3 </b>"]
    assert likeness(b"<p> u v w </p> <b> 3 </b>", unchanged) is Likeness.ROUGHLY
    assert likeness(b"<p> u </p> <b> 4 </b>", unchanged) is Likeness.DIFFERENT


@pytest.mark.parametrize(
    ("unchanged", "alike", "different"),
    [
        ((b"/orders/3/k9fA", b"/orders/3/Zq71"), b"/orders/3/b0Xe", b"/orders/30/b0Xe"),
        ((b"10:05:07.1/ann", b"10:05:09.8/ann"), b"10:06:01.2/ann", b"10:05:08.2/bob"),
        ((b"2030-01-01T10:05:07Z", b"2030-01-01T10:05:09Z"), b"2030-01-02T00:00:01Z", b"null"),
    ],
)
def test_noise_hides_no_difference_in_its_own_word(unchanged, alike, different):
    assert likeness(alike, unchanged) is Likeness.SAME_BUT_FOR_NOISE
    assert likeness(different, unchanged) is Likeness.DIFFERENT
