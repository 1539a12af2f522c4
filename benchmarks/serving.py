"""How Prefect's database grows under `serve` while an incident is open, and that it stops growing.

Between two spells of passes, the first spell's records are made eight days older.
"""

import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.harness import print_table
from markov_rca.simulation.faults import Fault, inject
from markov_rca.simulation.shop import shop_events
from tests.support.orchestration import Service
from tests.support.servers import wait_until

PASSES = 8
CONFIG = """
events: {type: files, path: events.parquet}
anomalies: {type: files, path: alerts.csv}
pipeline: {every: 15s}
hidden_states: {enabled: false}
"""
DATED_BY = {"flow_run": "end_time", "events": "occurred", "event_resources": "occurred"}
# The hourly clean-up, made quick.
QUICK = {"PREFECT_SERVER_SERVICES_DB_VACUUM_LOOP_SECONDS": "10"}


def _query(path: Path, sql: str) -> list[tuple]:
    with closing(sqlite3.connect(path, timeout=60)) as database, database:
        return database.execute(sql).fetchall()


def _kilobytes(path: Path) -> dict[str, float]:
    """Of each table with its indexes, leaving out the room that is free for later rows."""
    sql = "SELECT tbl_name, sum(pgsize - unused) / 1e3 FROM dbstat JOIN sqlite_schema USING (name) GROUP BY 1"
    return dict(_query(path, sql))


def _spell(serve: Service) -> Path:
    serve.start()
    (path,) = serve.folder.rglob("prefect.db")
    done = (
        "SELECT count(*) FROM flow_run WHERE state_type = 'COMPLETED' AND end_time > date('now', '-2 days')"
    )
    wait_until(lambda: _query(path, done)[0][0] >= PASSES, 900, "the passes")
    serve.stop()
    return path


def main() -> None:
    now = datetime.now(UTC)
    start = now - timedelta(hours=3)
    events = shop_events(now - timedelta(days=8), now + timedelta(hours=1), 2000)
    with TemporaryDirectory() as name:
        folder = Path(name)
        inject(events, Fault("blocked", "checkout", start)).to_parquet(folder / "events.parquet")
        (folder / "alerts.csv").write_text(f"event,start,end\ncheckout,{start.isoformat()},\n")
        (folder / "config.yaml").write_text(CONFIG)
        words = ("markov-rca", "serve", "--config", folder / "config.yaml", "--port", "{port}")
        with Service(*words, env=QUICK, health="/api/health") as serve:
            serve.stop()
            sizes = [_kilobytes(next(serve.folder.rglob("prefect.db")))]
            sizes.append(_kilobytes(path := _spell(serve)))
            for table, column in DATED_BY.items():
                _query(path, f"UPDATE {table} SET {column} = datetime({column}, '-8 days')")
            sizes.append(_kilobytes(_spell(serve)))
    tables = sorted(sizes[1], key=lambda table: sizes[0][table] - sizes[1][table])[:8]
    print_table(
        ["kB", "At the start", f"After {PASSES} passes", f"After {PASSES} more, eight days later"],
        [
            ["All", *(f"{sum(each.values()):,.0f}" for each in sizes)],
            *([f"`{table}`", *(f"{each[table]:,.0f}" for each in sizes)] for table in tables),
        ],
    )


if __name__ == "__main__":
    main()
