"""Alembic migrations. A file in `versions` is named for its revision, a four-digit number."""

import importlib
import pkgutil
from pathlib import Path

import sqlalchemy as sa
lazy from alembic import command
lazy from alembic.config import Config

from markov_rca import store
from markov_rca.errors import MarkovRcaError
from markov_rca.store.schema import metadata

FOLDER = Path(__file__).parent
# Named for the product, so that the database can be shared with another user of Alembic.
VERSIONS = sa.table("markov_rca_version", sa.column("version_num"))


def is_current(connection: sa.Connection) -> bool:
    """Answers without importing Alembic, which every command would otherwise wait for."""
    if not sa.inspect(connection).has_table(VERSIONS.name):
        return False
    known = sorted(path.name[:4] for path in (FOLDER / "versions").glob("[0-9]*.py"))
    stored = connection.scalar(sa.select(VERSIONS))
    if stored is not None and stored not in known:
        raise MarkovRcaError(
            f"The store was written by a later release (schema {stored}): upgrade markov-rca."
        )
    return stored == known[-1]


def upgrade(connection: sa.Connection) -> None:
    command.upgrade(alembic_config(connection), "head")


def alembic_config(connection: sa.Connection) -> Config:
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(FOLDER).replace("%", "%%"))
    return config


def all_tables() -> sa.MetaData:
    """The schema that the code expects, wherever in the package a table is defined."""
    for module in pkgutil.iter_modules(store.__path__):
        importlib.import_module(f"{store.__name__}.{module.name}")
    return metadata
