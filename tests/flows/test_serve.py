"""`markov-rca serve`, with real MongoDB, InfluxDB and Prefect servers."""

import json
import os
import signal
import subprocess
import sys
import uuid

import httpx
import pandas as pd
import psutil
import pytest

from tests.support.cli import markov_rca
from tests.support.orchestration import Service, prefect_records
from tests.support.servers import free_port, wait_until
from tests.support.site import Site, shop_log

CONFIG = """
timezone: UTC
events:
  type: mongodb
  uri: {mongo}
  database: "{{client}}"
  collection: "{{platform}}"
  fields: {{user: userId, event: event, timestamp: timestamp}}
anomalies:
  type: influxdb
  url: {influx}
  database: {name}
  measurement: anomalies
store: sqlite:///markov-rca.db
"""
REAL_DAYS = ["2020-11-09", "2020-11-16", "2020-11-22", "2020-11-23"]  # the window and its controls


def stored_reports(config):
    return json.loads(markov_rca("reports", "list", "--config", config, "--format", "json").stdout)


@pytest.mark.parametrize("log", ["simulated", "real"])
def test_a_scheduled_flow_on_the_servers_stores_the_report_that_the_files_give(
    tmp_path, mongod, influxd, prefect, log, request
):
    name = f"shop{uuid.uuid4().hex[:8]}"
    events = tmp_path / "events.parquet"
    if log == "real":
        whole = pd.read_parquet(request.getfixturevalue("real_data") / "store_events.parquet")
        days = whole["timestamp"].dt.floor("D").isin(pd.to_datetime(REAL_DAYS, utc=True))
        whole[days].to_parquet(events)
        alert = "add_to_cart,2020-11-23,2020-11-24"
    else:
        shop_log().to_parquet(events)
        alert = "checkout,2026-06-30T14:00,2026-06-30T17:00"
    (tmp_path / "alerts.csv").write_text(f"event,start,end,client,platform\n{alert},{name},web\n")
    files, servers = tmp_path / "files.yaml", tmp_path / "servers.yaml"
    files.write_text(
        f"events: {{type: files, path: {events}, client: {name}, platform: web}}\n"
        "anomalies: {type: files, path: alerts.csv}\nstore: sqlite:///files.db"
    )
    servers.write_text(CONFIG.format(mongo=mongod.uri, influx=influxd.url, name=name))
    markov_rca("load", events, "--client", name, "--platform", "web", "-c", servers).check_returncode()

    def runs(state):
        of_ours = {
            "deployments": {"name": {"any_": [name]}},
            "flow_runs": {"state": {"type": {"any_": [state]}}},
        }
        return prefect_records(prefect.url, "flow_runs", **of_ours)

    env = {
        "PREFECT_API_URL": f"{prefect.url}/api",
        "MARKOV_RCA_PIPELINE__EVERY": "20s",
        "MARKOV_RCA_HIDDEN_STATES__ENABLED": "false",
    }
    with Service("markov-rca", "serve", "--config", servers, "--name", name, env=env) as serve:
        failed = wait_until(lambda: runs("FAILED"), what="the run that finds no anomalies' database")
        assert name in failed[0]["state"]["message"]
        markov_rca("load", "--anomalies", tmp_path / "alerts.csv", "-c", servers).check_returncode()
        wait_until(lambda: runs("COMPLETED"), 240, "a scheduled run")
        (report,) = wait_until(lambda: stored_reports(servers))
        key = {"key": {"any_": [f"incident-{report['incident']['id']}"]}}
        (artifact,) = wait_until(lambda: prefect_records(prefect.url, "artifacts", artifacts=key))
        (maker,) = prefect_records(
            prefect.url, "flow_runs", flow_runs={"id": {"any_": [artifact["flow_run_id"]]}}
        )
        second = markov_rca("serve", "--config", files, "--name", name, env=serve.env)
        assert second.returncode == 2 and "choose another --name" in " ".join(second.stderr.split())
        serve.stop()
        assert serve.process.returncode == 0

    assert maker["auto_scheduled"]
    assert [report] == json.loads(markov_rca("run", "--config", files, "--format", "json").stdout)
    shown = markov_rca("reports", "show", report["incident"]["id"], "-c", servers, "--format", "markdown")
    assert artifact["data"] == shown.stdout
    assert all(each["paused"] for each in prefect_records(prefect.url, "deployments") if each["name"] == name)


def test_with_no_server_named_it_starts_one_and_ctrl_c_leaves_nothing_running(tmp_path):
    site = Site(tmp_path, hidden_states={"enabled": False})
    site.alert("checkout", 14, 17)
    serve = Service("markov-rca", "serve", "--config", site.config, "--port", "{port}", health="/api/health")
    serve.process_options["start_new_session"] = True
    with serve:
        done = {"state": {"type": {"any_": ["COMPLETED"]}}}
        (secret,) = serve.folder.rglob("auth-string")
        auth = tuple(secret.read_text().strip().split(":"))
        wait_until(
            lambda: prefect_records(serve.url, "flow_runs", auth, flow_runs=done), what="the first run"
        )
        assert httpx.post(f"{serve.url}/api/artifacts/filter").status_code == 401
        assert secret.stat().st_mode & 0o077 == 0
        kept = [prefect_records(serve.url, kind, auth) for kind in ("flow_runs", "deployments", "logs")]
        assert auth[1] not in serve.log.read_text() + json.dumps(kept)
        family = psutil.Process(serve.process.pid).children(recursive=True)
        listening = {
            each.laddr.ip for child in family for each in child.net_connections() if each.status == "LISTEN"
        }
        os.killpg(serve.process.pid, signal.SIGINT)
        assert serve.process.wait(60) == 0
        assert "Traceback" not in serve.log.read_text()
    assert listening == {"127.0.0.1"}
    assert len(site.stored()) == 1
    wait_until(lambda: all(not each.is_running() or each.status() == "zombie" for each in family), 30)


def test_a_prefect_server_that_is_down_is_one_line_with_no_password(tmp_path):
    url = f"http://admin:hunter2@127.0.0.1:{free_port()}/api"
    env = {"PREFECT_API_URL": url, "PREFECT_HOME": str(tmp_path)}
    done = markov_rca("serve", "--config", Site(tmp_path).config, env=env)
    assert done.returncode == 1
    (line,) = done.stderr.splitlines()
    assert "does not answer" in line and "hunter2" not in line


def test_an_incident_keeps_only_its_latest_artifact(tmp_path, prefect):
    site = Site(tmp_path, clients=[client := uuid.uuid4().hex])
    site.alert("checkout", 14, 17, client)
    backfill = "backfill_flow(sys.argv[1], '2026-01-01', again=True)"
    twice = f"import sys; from markov_rca.flows.passes import backfill_flow; {backfill}; {backfill}"
    env = {**prefect.env, "PREFECT_API_URL": f"{prefect.url}/api"}
    subprocess.run([sys.executable, "-c", twice, site.config], env=env, check=True)
    key = {"key": {"any_": [f"incident-{site.stored()[0].incident_id}"]}}
    (artifact,) = prefect_records(prefect.url, "artifacts", artifacts=key)
    runs = prefect_records(prefect.url, "flow_runs", sort="START_TIME_DESC")
    ours = [run["id"] for run in runs if run["parameters"].get("config") == str(site.config)]
    assert len(ours) == 2 and artifact["flow_run_id"] == ours[0]
