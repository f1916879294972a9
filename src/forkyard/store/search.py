"""Text search in a SQLite file, by RAGdb's hybrid score.

A document scores the cosine of its TF-IDF vector with the query's, plus 1 if the query occurs in
it, where tf = 1 + ln(count) and idf = ln((N + 1) / (df + 1)) + 1. Weights are worked out at search
time, so adding a document writes that document's rows and no others.
"""

import hashlib
import math
import re
import sqlite3
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

from forkyard.errors import HostError

FORMAT = 1

_SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS documents (
    id INTEGER PRIMARY KEY, collection TEXT NOT NULL, key TEXT NOT NULL, hash BLOB NOT NULL,
    text TEXT NOT NULL, data BLOB NOT NULL, UNIQUE (collection, key));
CREATE TABLE IF NOT EXISTS terms (
    collection TEXT NOT NULL, term TEXT NOT NULL,
    document INTEGER NOT NULL REFERENCES documents ON DELETE CASCADE, tf REAL NOT NULL,
    PRIMARY KEY (collection, term, document)) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS terms_by_document ON terms (document);
PRAGMA user_version = {FORMAT};
COMMIT;
"""
# Only documents that share a term with the query, or hold it whole, can score at all.
_SCORES = """
WITH candidates AS (SELECT DISTINCT document FROM terms
    WHERE collection = :collection AND term IN (SELECT term FROM query)),
own AS MATERIALIZED (SELECT term, document, tf FROM terms WHERE document IN candidates),
weights AS MATERIALIZED (SELECT term, idf(:size,
    (SELECT count(*) FROM terms WHERE collection = :collection AND term = used.term)) AS idf
    FROM (SELECT term FROM own UNION SELECT term FROM query) AS used),
cosines AS MATERIALIZED (SELECT document, total(own.tf * query.tf * idf * idf) / root(
    total(own.tf * own.tf * idf * idf)
    * (SELECT total(tf * tf * idf * idf) FROM query JOIN weights USING (term))) AS cosine
    FROM own JOIN weights USING (term) LEFT JOIN query USING (term) GROUP BY document)
SELECT key, text, data, coalesce(cosine, 0) + (instr(lower(text), lower(:query)) > 0) AS score
FROM documents LEFT JOIN cosines ON document = id
WHERE collection = :collection AND score > 0 ORDER BY score DESC, id DESC LIMIT :limit
"""
_WORD = re.compile(r"\w+")
_PART = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+")


class Document(NamedTuple):
    """Text to be found, under a key that is unique in its collection."""

    key: str
    text: str
    data: bytes = b""
    """Whatever the caller wants back with it."""


class Hit(NamedTuple):
    """A document that a search found. Its score is above 0 and at most 2."""

    document: Document
    score: float


class TextIndex:
    """One collection in a file that may hold several. Threads and processes can share it."""

    def __init__(self, path: Path, collection: str) -> None:
        self._path, self._collection = path, collection

    def put(self, documents: Iterable[Document]) -> int:
        """Add or replace documents, all or none. Returns how many were new or had changed."""
        with self._open() as db:
            db.execute("BEGIN IMMEDIATE")
            return sum(self._put(db, document) for document in documents)

    def remove(self, keys: Iterable[str]) -> None:
        """Forget documents."""
        rows = ((self._collection, key) for key in keys)
        with self._open() as db:
            db.executemany("DELETE FROM documents WHERE collection = ? AND key = ?", rows)

    def search(self, query: str, limit: int = 10) -> list[Hit]:
        """The best documents first, and of equals the newest. Letter case is ignored."""
        if not query.strip():
            return []
        with self._open() as db:
            db.execute("CREATE TEMP TABLE query (term TEXT PRIMARY KEY, tf REAL)")
            db.executemany("INSERT INTO query VALUES (?, ?)", _frequencies(query).items())
            values: dict[str, object] = {"collection": self._collection}
            count = "SELECT count(*) FROM documents WHERE collection = :collection"
            (size,) = db.execute(count, values).fetchone()
            rows = db.execute(_SCORES, values | {"size": size, "query": query, "limit": limit})
            return [Hit(Document(key, text, data), score) for key, text, data, score in rows]

    def _put(self, db: sqlite3.Connection, document: Document) -> bool:
        key, text, data = document
        digest = hashlib.sha256(hashlib.sha256(text.encode()).digest() + data).digest()
        place, where = (self._collection, key), "FROM documents WHERE collection = ? AND key = ?"
        if db.execute(f"SELECT hash {where}", place).fetchone() == (digest,):
            return False
        db.execute(f"DELETE {where}", place)
        row = (*place, digest, text, data)
        number = db.execute("INSERT INTO documents VALUES (NULL, ?, ?, ?, ?, ?)", row).lastrowid
        rows = ((self._collection, term, number, tf) for term, tf in _frequencies(text).items())
        db.executemany("INSERT INTO terms VALUES (?, ?, ?, ?)", rows)
        return True

    @contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        try:
            with closing(sqlite3.connect(self._path, timeout=60)) as db, db:
                self._check_format(db)
                db.execute("PRAGMA foreign_keys = ON")
                db.create_function("idf", 2, lambda n, df: math.log((n + 1) / (df + 1)) + 1)
                db.create_function("root", 1, math.sqrt)  # Not every SQLite has mathematics.
                yield db
        except sqlite3.Error as error:
            remedy = "Check the disk, or move that file away to start afresh."
            raise HostError(f"Can't use {self._path}: {error}.", remedy) from error

    def _check_format(self, db: sqlite3.Connection) -> None:
        (found,) = db.execute("PRAGMA user_version").fetchone()
        if found == 0:
            db.executescript(_SCHEMA)
        elif found > FORMAT:
            raise HostError(
                f"{self._path} has format {found}; this forkyard reads {FORMAT}.",
                "Upgrade forkyard, or point FORKYARD_HOME at another folder.",
            )


def _frequencies(text: str) -> dict[str, float]:
    """Words, and the parts of those like `read_file` and `HTTPError`, each with its tf."""
    counts: Counter[str] = Counter()
    for word in _WORD.findall(text):
        counts.update({word.lower(), *map(str.lower, _PART.findall(word))})
    return {term: 1 + math.log(count) for term, count in counts.items()}
