"""A field that few rows have, or only later ones, is read like any other."""

import json
from datetime import timedelta

import pandas as pd
import pytest

import markov_rca
from markov_rca.columns import ATTRIBUTE_PREFIX
from markov_rca.settings.root import Settings
from markov_rca.simulation.faults import Fault, inject
from markov_rca.simulation.shop import shop_events
from markov_rca.sources.frames import frame_source
from markov_rca.sources.opening import open_files, read_anomaly_file
from tests.support.events import ZONE, at, event, read

ROWS, RARE = 7001, 3333


def time_of(number):
    return at("10:00") + timedelta(seconds=number)


def attribute(source, name):
    return read(source)[0][ATTRIBUTE_PREFIX + name].drop_nulls().to_list()


@pytest.mark.parametrize("attributes", [None, ("browser",)])
@pytest.mark.parametrize(
    ("value", "fields"),
    [
        ("worth", {"worth": 9.5, "currency": "EUR"}),
        ("worth", {"properties": {"worth": 9.5, "currency": "EUR"}}),
        ("order.sum", {"order": {"sum": 9.5, "currency": "EUR"}}),
    ],
)
def test_the_value_is_read_however_rare_and_whatever_the_attributes(stored, value, fields, attributes):
    documents = [event("u", "a", time_of(n), browser="Edge", properties={"n": 1}) for n in range(1000)]
    documents[500] |= fields
    source = stored(documents, value=value, attributes=attributes)
    assert (attribute(source, value), attribute(source, "currency")) == (["9.5"], ["EUR"])


def test_the_value_is_still_found_where_an_export_keeps_it(stored):
    row = {"user_pseudo_id": "u", "event_name": "a", "event_timestamp": at("10:00"), "cart": {"total": 7}}
    row |= {"ecommerce": {"purchase_revenue": 9}, "event_params": [{"key": "tip", "value": {"int_value": 2}}]}
    for value, worth in {"total": "7", "revenue": "9", "tip": "2"}.items():
        assert attribute(stored([row], value=value), value) == [worth]


def test_the_config_and_the_call_pass_the_value_on():
    settings = Settings(events={"type": "files", "path": "events.csv"}, analysis={"value": "worth"})
    assert settings.events.value == "worth"

    log = pd.concat([shop_events(at("13:30", day), at("16:00", day), 9000, seed=day) for day in (23, 30)])
    log = inject(log, Fault("blocked", "checkout", at("14:00"))).assign(Worth=20, Currency="chf")
    report = markov_rca.analyze(log, at("14:00"), at("16:00"), value="worth", attributes=["browser"])
    (money,) = report.cost.money
    assert (money.unit, money.amount) == ("CHF", pytest.approx(20 * report.cost.most_events, rel=0.01))


def packed(rows):
    return pd.DataFrame(rows).assign(properties=[json.dumps(row["properties"]) for row in rows])


SHAPES = {
    "lines.jsonl": lambda rows, path: path.write_text("\n".join(map(json.dumps, rows))),
    "array.json": lambda rows, path: path.write_text(json.dumps(rows, indent=1)),
    "text.csv": lambda rows, path: packed(rows).to_csv(path, index=False),
    "text.parquet": lambda rows, path: packed(rows).to_parquet(path),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_a_field_of_one_row_in_the_middle_of_a_file_is_found(shape, tmp_path):
    rows = [event("u", "a", time_of(n).isoformat(), properties={"n": 1}) for n in range(ROWS)]
    rows[RARE]["properties"] = {"n": 1, "plan": "gold"}
    SHAPES[shape](rows, tmp_path / shape)
    assert attribute(open_files(tmp_path / shape, ZONE), "properties.plan") == ["gold"]


def test_so_is_one_that_a_frame_has_for_a_while():
    properties = [{"plan": "gold"} if RARE <= n < RARE + 10 else {"n": 1} for n in range(ROWS)]
    rows = [event("u", "a", time_of(n), properties=each) for n, each in enumerate(properties)]
    assert attribute(frame_source(packed(rows), ZONE), "properties.plan") == ["gold"] * 10


def test_an_id_that_only_later_rows_have_joins_their_visits(tmp_path):
    rows = [{"device_id": f"d{n}", "event": "a", "time": time_of(n).isoformat()} for n in range(ROWS)]
    rows[RARE]["user_id"] = "account"
    SHAPES["array.json"](rows, tmp_path / "log.json")
    assert read(open_files(tmp_path / "log.json", ZONE))[0]["known_user"].count() == 1


def test_a_client_that_only_a_late_alert_names_is_obeyed(tmp_path):
    alerts = [{"event": "a", "start": time_of(n).isoformat(), "end": None} for n in range(ROWS)]
    alerts[RARE]["client"] = "acme"
    SHAPES["array.json"](alerts, tmp_path / "alerts.json")
    found = read_anomaly_file(tmp_path / "alerts.json", ZONE)
    assert (len(found), found[RARE].scope.client) == (ROWS, "acme")
