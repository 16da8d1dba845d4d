"""Text is read as words, pairs of words and spelling."""

from zlib import crc32

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from classifyd.model.inputs.terms import PAIRS, SPELLINGS, WORDS, find_terms, group_of
from tests.model.datasets import QUICK, accuracy, dataset, fit


def keys_of(text, group=None):
    keys = find_terms([text], with_spelling=True).keys
    return sorted(keys if group is None else keys[group_of(keys) == group])


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Broken, broken: PRINTER_2 isn't", "broken printer 2 isn t"),
        ("Straße ﬁle—ÉTÉ", "strasse file été"),
        ("打印机 ok👍", "打 印 机 ok 👍"),
        ("हिन्दी भाषा", "हिन्दी भाषा"),
        ("?!", ""),
    ],
)
def test_words_have_the_keys_that_stored_versions_know_them_by(text, words):
    assert keys_of(text, WORDS) == sorted(crc32(word.encode()) % 2**18 for word in words.split())


def test_spelling_is_each_run_of_two_to_four_characters():
    runs = [" é", " ét", " été", "ét", "été", "été ", "té", "té ", "é "]
    expected = {2**30 + (crc32(run.encode()) ^ 0xFFFFFFFF) % 2**30 for run in runs}
    assert keys_of("Été", SPELLINGS) == sorted(expected)


def test_pairs_tell_the_order_and_not_the_typography():
    assert keys_of("dog bites man", PAIRS) != keys_of("man bites dog", PAIRS)
    assert keys_of("I don't know, really") == keys_of("i  don’t KNOW ， really")


@settings(max_examples=100, deadline=None, derandomize=True)
@given(st.lists(st.text() | st.text("ab ,é打") | st.text("a,", min_size=50), max_size=5))
def test_a_text_has_the_same_distinct_terms_alone_and_among_others(texts):
    starts, keys = find_terms(texts, with_spelling=True)
    for text, start, end in zip(texts, starts, starts[1:], strict=False):
        assert sorted(set(keys[start:end])) == sorted(keys[start:end]) == keys_of(text)


def test_word_order_is_learned():
    texts = [f"{order} {row}" for row in range(40) for order in ("eur to usd", "usd to eur")]
    data = dataset(np.arange(80) % 2, texts=texts)
    assert accuracy(fit(data, **QUICK).classifier, data) == 1


@pytest.fixture(scope="module")
def tickets():
    texts = [f"my {topic} {row}" for row in range(40) for topic in ("password", "delivery")]
    return fit(dataset(np.arange(80) % 2, texts=texts), **QUICK).classifier


def test_a_misspelt_word_is_recognised(tickets):
    assert (
        accuracy(tickets, dataset([0, 1, 0, 1], texts=["pasword", "delivry", "passwd", "deliver"]))
        == 1
    )


def test_a_text_with_nothing_known_is_unfamiliar(tickets):
    texts = ["my cat", "passwords", "", "где посылка", "qwxz vbnk", "!"]
    found = tickets.inputs.unfamiliar(dataset([0] * 6, texts=texts).features)
    assert found["text"].tolist() == [False, False, False, True, True, True]


def test_text_that_says_nothing_does_not_spoil_the_numbers():
    random = np.random.default_rng(0)
    numbers = random.normal(size=(1600, 16))
    targets = (numbers[:, 0] * numbers[:, 1] > 0).astype(int)
    words = ["".join(word) for word in random.choice(list("abcdefghijkl"), (500, 5))]
    data = dataset(targets, numbers, texts=list(map(" ".join, random.choice(words, (1600, 6)))))
    train, test = data.take(np.arange(800)), data.take(np.arange(800, 1600))
    usual, unscaled = (
        accuracy(fit(train, members=1, linear_path=False, **given).classifier, test)
        for given in ({}, {"text_scale": 1})
    )
    assert usual > 0.9 and usual > unscaled
