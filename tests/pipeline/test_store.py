from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from markov_rca.errors import MarkovRcaError, TransientError
from markov_rca.pipeline.intake import take_in
from markov_rca.store import migrations
from markov_rca.store.anomalies import anomalies_in
from markov_rca.store.database import open_store
from markov_rca.store.reports import load_report, save_report
from markov_rca.store.schema import report_bodies
from markov_rca.values import Anomaly, Scope, Span
from tests.support.reports import make_report
from tests.support.servers import free_port
from tests.support.site import at


def test_the_migrations_build_the_schema_that_the_code_expects(store_url):
    with open_store(store_url) as store, store.reading() as connection:
        context = MigrationContext.configure(connection, opts={"version_table": migrations.VERSIONS.name})
        assert compare_metadata(context, migrations.all_tables()) == []


def test_a_new_store_may_be_opened_by_several_at_once(store_url):
    with ThreadPoolExecutor(4) as pool:
        stores = list(pool.map(open_store, [store_url] * 4))
    for store in stores:
        with store, store.reading() as connection:
            assert migrations.is_current(connection)


def test_a_store_from_a_later_release_is_left_alone(store_url):
    with open_store(store_url) as store, store.transaction() as connection:
        connection.execute(sa.update(migrations.VERSIONS).values(version_num="9999"))
    with pytest.raises(MarkovRcaError, match="later release"):
        open_store(store_url)


def test_a_database_that_is_down_is_named_without_its_password():
    with pytest.raises(TransientError, match=r"127\.0\.0\.1") as raised:
        open_store(f"postgresql://rca:hunter2@127.0.0.1:{free_port()}/rca")
    assert "hunter2" not in str(raised.value)


def test_odd_names_and_numbers_are_kept_and_are_news_only_once(store_url):
    scope = Scope("o'brien; --", "ウェブ")
    alert = Anomaly(scope, "pay\0%", at(1), at(2), expected=float("nan"), observed=3)
    with open_store(store_url) as store, store.transaction() as connection:
        news = [take_in(connection, [alert], at(3), timedelta(days=1), is_wanted=True) for _ in range(2)]
        (kept,) = anomalies_in(connection, scope, Span(at(0), at(3)))
    assert news == [{scope}, set()]
    assert kept == Anomaly(scope, "pay\N{REPLACEMENT CHARACTER}%", at(1), at(2), observed=3)


def test_a_new_sqlite_store_is_its_owners_alone(tmp_path):
    with open_store(f"sqlite:///{tmp_path}/rca.db"):
        modes = {path.name: path.stat().st_mode & 0o777 for path in tmp_path.iterdir()}
    assert modes == dict.fromkeys(["rca.db", "rca.db-wal", "rca.db-shm"], 0o600)


def test_a_writer_waits_no_longer_than_it_asked_to(store_url):
    with open_store(store_url) as holder, open_store(store_url) as other, holder.transaction():
        for store in (other, holder):
            with pytest.raises(TransientError, match="lock"), store.transaction(wait_seconds=0.05):
                pass


def test_a_report_of_many_names_is_stored_exactly_in_a_tenth_of_its_json(store_url):
    large = make_report(extra_states=500)
    some = large.model_copy(
        update={"transitions": large.transitions[:7]}
    )  # their shares follow from no counts
    with open_store(store_url) as store, store.transaction() as connection:
        for report in (some, large.model_copy(update={"transitions": []}), large):
            save_report(connection, report, at(3))
            assert load_report(connection, report.incident.id).transitions == report.transitions
        stored = connection.execute(sa.select(report_bodies)).one()
    assert sum(map(len, stored)) < len(large.model_dump_json()) / 10
