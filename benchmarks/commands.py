"""How long the commands take on small inputs, from the shell's point of view."""

import tempfile
from datetime import UTC, datetime, timedelta
from itertools import count
from pathlib import Path

from benchmarks.harness import best_times, print_table
from markov_rca.simulation.faults import Fault, inject
from markov_rca.simulation.shop import shop_events
from tests.support.cli import markov_rca

START = datetime(2026, 6, 30, 12, tzinfo=UTC)
END = START + timedelta(hours=6)


def main() -> None:
    events = inject(shop_events(START - timedelta(days=8), END, 1000), Fault("blocked", "checkout", START))
    size, fresh = f"{len(events):,} events", count()
    with tempfile.TemporaryDirectory() as folder:
        events.to_csv(Path(folder) / "events.csv", index=False)
        events.to_parquet(Path(folder) / "events.parquet")
        window = ["--start", START.isoformat(), "--end", END.isoformat()]
        commands = {
            "`--help`": lambda: ["--help"],
            f"`analyze`, a CSV file of {size}": lambda: ["analyze", "events.csv", *window],
            "`analyze`, the same as Parquet": lambda: ["analyze", "events.parquet", *window],
            "`analyze`, to HTML": lambda: ["analyze", "events.csv", *window, "--output", "report.html"],
            "`analyze`, with no window": lambda: ["analyze", "events.csv"],
            "`detect`": lambda: ["detect", "events.csv"],
            "`replay`": lambda: ["replay", "events.csv"],
            "`chain`": lambda: ["chain", "events.csv"],
            "`demo`": lambda: ["demo", "--folder", f"demo-{next(fresh)}"],
        }
        rows = []
        for name, words in commands.items():
            done, seconds, cpu = best_times(lambda words=words: markov_rca(*words(), cwd=folder))
            assert done.returncode == 0, done.stderr
            rows.append([name, f"{seconds:.2f}", f"{cpu:.2f}"])
    print_table(["command", "seconds", "CPU seconds"], rows)


if __name__ == "__main__":
    main()
