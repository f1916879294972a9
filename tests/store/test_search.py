import math
import random
import sqlite3
from collections import Counter

import pytest

from forkyard import HostError
from forkyard.store.search import Document, TextIndex


@pytest.fixture
def index(tmp_path):
    return TextIndex(tmp_path / "index.sqlite", "texts")


def keys(hits):
    return [hit.document.key for hit in hits]


def by_the_formula(texts, query):
    def vector(text):
        counts = Counter(text.split())
        df = {term: sum(term in other.split() for other in texts.values()) for term in counts}
        idf = {term: math.log((len(texts) + 1) / (df[term] + 1)) + 1 for term in counts}
        weights = {term: (1 + math.log(count)) * idf[term] for term, count in counts.items()}
        return {term: weight / math.hypot(*weights.values()) for term, weight in weights.items()}

    asked = vector(query)
    scores = {
        key: sum(w * asked.get(term, 0) for term, w in vector(text).items()) + (query in text)
        for key, text in texts.items()
    }
    return {key: score for key, score in scores.items() if score}


@pytest.mark.parametrize("seed", range(3))
def test_scores_follow_the_formula_through_additions_and_removals(index, seed):
    chance, texts = random.Random(seed), {}

    def sentence(most):
        return " ".join(
            chance.choices(["ab", "abc", "b", "cd", "de", "e", "f"], k=chance.randint(1, most))
        )

    for _ in range(25):
        key = str(chance.randrange(8))
        if chance.random() < 0.25:
            index.remove([key])
            texts.pop(key, None)
        else:
            texts[key] = sentence(7)
            index.put([Document(key, texts[key])])
        query = sentence(2)
        found = {hit.document.key: hit.score for hit in index.search(query, 100)}
        assert found == pytest.approx(by_the_formula(texts, query))


def test_unchanged_documents_are_not_written_again(index):
    assert index.put([Document("a", "one"), Document("b", "two")]) == 2
    assert index.put([Document("a", "one"), Document("b", "two", b"more")]) == 1


def test_identifiers_are_found_by_their_parts(index):
    index.put([Document("a", "def read_config(): raise HTTPError"), Document("b", "pass")])
    assert keys(index.search("error config")) == ["a"]


def test_a_query_is_only_text(index):
    index.put([Document("a", "100% '; DROP TABLE terms; --"), Document("b", "other")])
    assert keys(index.search("% '; ")) == ["a"]
    assert index.search("  ") == []


def test_collections_are_apart(index, tmp_path):
    TextIndex(tmp_path / "index.sqlite", "others").put([Document("a", "word")])
    assert index.search("word") == []


def test_a_later_format_is_refused(index, tmp_path):
    sqlite3.connect(tmp_path / "index.sqlite").execute("PRAGMA user_version = 99").close()
    with pytest.raises(HostError, match="format 99"):
        index.search("word")
