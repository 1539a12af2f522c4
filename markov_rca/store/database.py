"""Opening the store, and its two kinds of transaction."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

import sqlalchemy as sa
from pydantic import SecretStr
from tenacity import retry, retry_if_exception_message, stop_after_delay, wait_random

from markov_rca.errors import InputError, MarkovRcaError, TransientError
from markov_rca.store import migrations
lazy from markov_rca.store.reports import complete_list_rows

LOCK_WAIT_SECONDS = 60
CONNECT_SECONDS = 5
_POSTGRES_WRITE_LOCK = 0x6D61726B6F76  # any number that no other application uses


class Store:
    """Safe to share between threads."""

    def __init__(self, engine: sa.Engine) -> None:
        self.engine = engine
        self._turn = threading.Lock()  # threads that wait here hold none of the server's connections

    @contextmanager
    def transaction(self, wait_seconds: float = LOCK_WAIT_SECONDS) -> Iterator[sa.Connection]:
        """For writing. Writers take turns, so what is read in here stays true until it commits.

        Keep it short, do no network calls in it, and never open one inside another.
        """
        with self._my_turn(wait_seconds), self._explaining_errors(), self.engine.begin() as connection:
            if self.engine.name == "sqlite":
                connection.exec_driver_sql(f"PRAGMA busy_timeout = {wait_seconds * 1000:.0f}")
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            elif self.engine.name == "postgresql":
                # A client that vanishes with the lock must not stop every other writer.
                connection.exec_driver_sql(
                    f"SET LOCAL idle_in_transaction_session_timeout = '{LOCK_WAIT_SECONDS}s'"
                )
                connection.exec_driver_sql(f"SET LOCAL lock_timeout = {wait_seconds * 1000:.0f}")
                connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_POSTGRES_WRITE_LOCK)))
            elif sa.inspect(connection).has_table(migrations.VERSIONS.name):
                connection.execute(sa.select(migrations.VERSIONS).with_for_update())
            yield connection

    @contextmanager
    def reading(self) -> Iterator[sa.Connection]:
        """For queries alone. It waits for no writer."""
        with self._explaining_errors(), self.engine.connect() as connection:
            yield connection

    def close(self) -> None:
        self.engine.dispose()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @contextmanager
    def _my_turn(self, wait_seconds: float) -> Iterator[None]:
        if not self._turn.acquire(timeout=wait_seconds):
            raise TransientError("The store is locked by another writer: try again.")
        try:
            yield
        finally:
            self._turn.release()

    @contextmanager
    def _explaining_errors(self) -> Iterator[None]:
        try:
            yield
        except sa.exc.IntegrityError:
            raise
        except sa.exc.DBAPIError as error:
            url = self.engine.url
            place = sa.URL.create(url.drivername, host=url.host, port=url.port, database=url.database)
            reason = str(error.orig).strip().partition("\n")[0]
            may_pass = isinstance(error, sa.exc.OperationalError) or error.connection_invalidated
            is_another_file = getattr(error.orig, "sqlite_errorname", None) == "SQLITE_NOTADB"
            kind = InputError if is_another_file else TransientError if may_pass else MarkovRcaError
            raise kind(
                f"The store at {place} cannot be used ({reason}). Check it, and `store` in the config."
            ) from None


def open_store(url: str | SecretStr) -> Store:
    """Connect, and bring the tables up to this release's schema."""
    store = Store(_engine(url.get_secret_value() if isinstance(url, SecretStr) else url))
    with store.reading() as connection:
        is_current = migrations.is_current(connection)
    if not is_current:
        with store.transaction() as connection:
            migrations.upgrade(connection)
            complete_list_rows(connection)
    return store


def _engine(text: str) -> sa.Engine:
    try:
        url = sa.make_url(text)
        backend = url.get_backend_name()
        if backend == "sqlite":
            return _sqlite_engine(url)
        if url.drivername in ("postgres", "postgresql"):
            url = url.set(drivername="postgresql+psycopg")
        if url.get_backend_name() == "postgresql" and "psycopg" in url.drivername:
            url = url.set(query={"connect_timeout": str(CONNECT_SECONDS), **url.query})
        return sa.create_engine(url, pool_pre_ping=True, hide_parameters=True, max_overflow=-1)
    except InputError:
        raise
    except sa.exc.ArgumentError, ValueError:
        raise InputError(
            "`store` is not a database URL that SQLAlchemy knows. "
            "Write it like sqlite:///markov-rca.db or postgresql://user:password@host/database."
        ) from None
    except ImportError as error:
        raise InputError(
            f"The store needs the driver {error.name}: install it (for PostgreSQL, the `postgres` extra)."
        ) from None


def _sqlite_engine(url: sa.URL) -> sa.Engine:
    if url.database in (None, "", ":memory:"):
        raise InputError("A store in memory would forget what was sent: give `store` a file, or a server.")
    path = Path(str(url.database))
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        if not path.exists() and "uri" not in url.query:
            path.touch(mode=0o600)  # SQLite gives its journals the same mode
    except OSError as error:
        raise InputError(f"The store's {error.filename} cannot be made: {error.strerror}.") from None
    engine = sa.create_engine(
        url,
        hide_parameters=True,
        max_overflow=-1,
        connect_args={"timeout": LOCK_WAIT_SECONDS, "isolation_level": None},
    )
    sa.event.listen(engine, "connect", _prepare_sqlite)
    return engine


# Two processes that switch a new file to WAL at once get "locked" without SQLite's usual wait.
@retry(
    retry=retry_if_exception_message(match=".*locked"),
    wait=wait_random(0.01, 0.1),
    stop=stop_after_delay(LOCK_WAIT_SECONDS),
    reraise=True,
)
def _prepare_sqlite(connection: sqlite3.Connection, _record: Any) -> None:
    connection.execute("PRAGMA journal_mode = WAL")
    connection.execute("PRAGMA foreign_keys = ON")
