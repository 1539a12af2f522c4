"""Real passes as processes: killed, and run two at once."""

import json
import subprocess
from datetime import timedelta

import pandas as pd
import pytest

from benchmarks.soak.audit import audit
from benchmarks.soak.run import soak
from benchmarks.soak.stories import Outage
from markov_rca.values import Anomaly, Scope
from tests.support.cli import COMMAND
from tests.support.desk import NOW, hook, on_both_stores, report
from tests.support.logs import steady_log
from tests.support.receiver import Call


@pytest.mark.parametrize("store", ["sqlite", "postgresql"])
def test_a_short_soak(request, store):
    url = request.getfixturevalue("postgres").new_database() if store == "postgresql" else None
    happened, faults = soak(url, kills=4, restarts=1, seed=1)
    assert faults == dict.fromkeys(faults, 0)
    assert happened["SIGKILLs"] == 4
    assert happened["MongoDB restarts mid-read"] == happened["InfluxDB restarts mid-read"] == 1
    assert all(
        happened[name] for name in ("answers of 500", "answers of 429", "timeouts", "shared incidents")
    )


def test_the_soaks_audit_sees_each_fault():
    def call(message_id, type, told):
        body = json.dumps({"type": f"incident.{type}", "data": told.to_dict()}).encode()
        return Call("/", {"webhook-id": message_id}, body, 0, 200)

    over = report("resolved")
    story = [[Anomaly(Scope("acme", "web"), each.event, each.start) for each in over.incident.anomalies]]
    events = pd.DataFrame({"timestamp": [over.window.start] * over.window.events})
    opened, resolved = call("a", "opened", report()), call("b", "resolved", over)

    def faults(reports=(over,), calls=(opened, opened, resolved), events=events, outages=()):
        found = audit([story], outages, {over.incident.scope: events}, reports, {"a", "b"}, calls)
        return {name for name, count in found.items() if count}

    assert faults() == set()
    assert faults(reports=[]) == {"incidents lost"}
    assert faults(reports=[over, over]) == {"reports stored twice"}
    assert faults(events=events[1:]) == {"reports made from a partial read"}
    assert faults(calls=[opened]) == {"messages lost", "incidents not told from start to end"}
    assert "messages under two ids" in faults(calls=[opened, call("c", "opened", report()), resolved])
    assert "messages out of order" in faults(calls=[opened, resolved, opened])
    assert "ids with two bodies" in faults(calls=[opened, call("a", "resolved", over)])
    outage = Outage("cart", NOW, NOW)
    loud = call("c", "opened", report(id="inc-2", client=outage.scopes[2].client))
    assert faults(calls=[opened, resolved, loud], outages=[outage]) == {
        "incidents lost",
        "shared faults not told once, from start to end",
        "messages about a muted client",
    }


@on_both_stores
def test_two_passes_at_once_notify_once(desk, receiver, tmp_path):
    steady_log(NOW - timedelta(days=8), NOW, sessions_per_hour=60).to_csv(
        tmp_path / "events.csv", index=False
    )
    starts = pd.Series([NOW - timedelta(hours=hours) for hours in range(3, 19, 2)])
    anomalies = pd.DataFrame({"event": "cart", "start": starts, "end": starts + timedelta(hours=1)})
    anomalies.to_csv(tmp_path / "anomalies.csv", index=False)
    desk.configure(hook(receiver), anomalies={"type": "files", "path": "anomalies.csv"})
    (tmp_path / "config.yaml").write_text(json.dumps(desk.config))

    command = [*COMMAND, "run", "--config", tmp_path / "config.yaml", "--format", "json"]
    passes = [subprocess.Popen(command, stdout=subprocess.PIPE) for _ in range(2)]
    stored = [each["incident"]["id"] for process in passes for each in json.loads(process.communicate()[0])]
    assert [process.returncode for process in passes] == [0, 0]
    assert len(set(stored)) == len(stored) == len(starts)
    assert sorted(call.json["data"]["incident"]["id"] for call in receiver.calls) == sorted(stored)
