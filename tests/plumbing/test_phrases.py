"""Every place of every phrase is found, as a plain search finds it."""

import random

import pytest

from faultbox.plumbing.phrases import Phrases


@pytest.mark.parametrize("seed", range(20))
def test_it_agrees_with_a_plain_search(seed):
    dice = random.Random(seed)
    text = bytes(dice.choices(b"aaaab\0\xff", k=600))
    starts = [0, len(text) - 12, *(dice.randrange(len(text)) for _ in range(40))]
    phrases = {text[start : start + dice.randint(1, 30)] for start in starts} | {b"never" * 3, text[-9:] + b"a"}
    places = [(at, at + len(one), one) for one in phrases for at in range(len(text)) if text.startswith(one, at)]
    assert sorted(Phrases({phrase: phrase for phrase in phrases}).find(text)) == sorted(places)


def test_no_phrase_and_no_text():
    assert [*Phrases({}).find(b"falcon"), *Phrases({b"falcon": "host"}).find(b"")] == []
