"""Writing the demo's events, alerts and config to a folder."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

lazy import pandas as pd

from markov_rca.errors import InputError
lazy from markov_rca.demo.shops import STORIES, Story, a_past_tuesday, alerts_of, deploy_of, events_of
lazy from markov_rca.store.change_events import add_changes
lazy from markov_rca.store.database import open_store

CONFIG = """\
# Written by `markov-rca demo`. Paths start at this file.
timezone: UTC

events:
  type: files
  path: events          # a file, folder or glob: put your own export here

anomalies:
  type: files           # or `detect`, with no path, to find them in the events
  path: anomalies.csv   # event, start, end; client and platform are optional

analysis:
  goals: [purchase]     # what to count the cost in
  value: revenue        # the field that holds its worth

store: sqlite:///markov-rca.db

# notify:
#   - {type: webhook, url: "http://127.0.0.1:9000/hook", secret_env: HOOK_SECRET}
"""


def prepare(folder: Path) -> Path:
    """The config's path. An earlier demo is used as it is, and no other file is ever overwritten."""
    config = folder / "config.yaml"
    try:
        if config.is_file() and config.read_bytes().startswith(CONFIG.encode().partition(b". ")[0]):
            return config
        folder.mkdir(parents=True, exist_ok=True)
        if any(folder.iterdir()):
            raise InputError(f"{folder} holds other files: name a new or empty folder with --folder.")
        # Moved in only when whole, so that an interrupted run leaves the folder empty.
        with TemporaryDirectory(dir=folder) as draft:
            for path in _write(Path(draft)):
                path.rename(folder / path.name)
    except OSError as error:
        raise InputError(f"Cannot write the demo to {folder}: {error.strerror}.") from None
    return config


def _write(folder: Path) -> list[Path]:
    day = a_past_tuesday()
    events, alerts, config = folder / "events", folder / "anomalies.csv", folder / "config.yaml"

    def write_events(story: Story) -> None:
        events_of(story, day).to_parquet(events / f"{'-'.join(story.scope)}.parquet", row_group_size=50_000)

    events.mkdir()
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(write_events, STORIES))
    pd.DataFrame([alert for story in STORIES for alert in alerts_of(story, day)]).to_csv(alerts, index=False)
    config.write_text(CONFIG)
    database = folder / "markov-rca.db"
    with open_store(f"sqlite:///{database}") as store, store.transaction() as connection:
        add_changes(connection, [deploy_of(day)])
    return [events, alerts, database, config]
