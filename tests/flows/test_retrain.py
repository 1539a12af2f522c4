import subprocess
import sys

import yaml

from markov_rca.settings.loading import load_settings
from markov_rca.simulation.shop import shop_events
from markov_rca.store.database import open_store
from markov_rca.store.visit_models import load_visit_model
from markov_rca.values import DEFAULT_SCOPE

RUN = "import sys; from markov_rca.flows.retrain import retrain_flow; retrain_flow(sys.argv[1])"


def test_the_flow_stores_a_model_under_a_real_prefect_server(tmp_path, prefect):
    shop_events("2026-06-01", "2026-06-02", sessions_per_day=400).to_parquet(tmp_path / "events.parquet")
    config = tmp_path / "config.yaml"
    config.write_text(yaml.safe_dump({"events": {"type": "files", "path": "events.parquet"}}))
    env = {**prefect.env, "PREFECT_API_URL": f"{prefect.url}/api"}
    run = subprocess.run([sys.executable, "-c", RUN, config], env=env, capture_output=True, text=True)
    assert "default/default: learnt" in run.stderr
    with open_store(load_settings(config).store) as store, store.reading() as connection:
        assert "purchase" in load_visit_model(connection, DEFAULT_SCOPE).events
