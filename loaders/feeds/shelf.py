"""A dict on disk, for formats whose rows refer to rows anywhere else in the file."""

import pickle
import sqlite3
from collections.abc import Iterator
from typing import Any, Self


class Shelf:
    def __init__(self) -> None:
        # Without a name, SQLite keeps a small cache and spills to a private temporary file.
        self._database = sqlite3.connect("", check_same_thread=False)
        self._database.execute("CREATE TABLE shelf (key BLOB PRIMARY KEY, value BLOB)")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._database.close()

    def __setitem__(self, key: str, value: Any) -> None:
        self._database.execute("REPLACE INTO shelf VALUES (?, ?)", (_key(key), pickle.dumps(value)))

    def get(self, key: str, default: Any = None) -> Any:
        query = "SELECT value FROM shelf WHERE key = ?"
        found = self._database.execute(query, (_key(key),)).fetchone()
        return pickle.loads(found[0]) if found else default

    def values(self) -> Iterator[Any]:
        """In the order in which they were last set."""
        for (value,) in self._database.execute("SELECT value FROM shelf ORDER BY rowid"):
            yield pickle.loads(value)


def _key(key: str) -> bytes:
    return key.encode(errors="surrogatepass")
