import re
from pathlib import Path

import pytest

from markov_rca.errors import InputError
from markov_rca.settings.loading import load_settings

EXAMPLES = sorted((Path(__file__).parents[2] / "config").glob("*.yaml"))
SMALLEST = "events: {type: files, path: events.csv}\n"


@pytest.fixture
def load(tmp_path):
    def load(content):
        path = tmp_path / "config.yaml"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_settings(path)

    return load


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.name)
def test_each_example_is_valid_also_with_its_commented_settings(example, load, monkeypatch):
    text = example.read_text()
    for name in re.findall(r"_env: (\w+)", text):
        monkeypatch.setenv(name, "whsec_" + "a" * 32 if "SECRET" in name else "http://127.0.0.1:9/" + name)
    monkeypatch.setenv("PAGERDUTY_KEY", "a" * 32)
    in_full = re.sub(r"(?m)^( *)# (?= *(- \{|[a-z_]+:\s))", r"\1", text)
    assert load(in_full).events == load(text).events


def test_paths_start_at_the_config(load, tmp_path):
    settings = load(SMALLEST)
    assert settings.events.path == tmp_path / "events.csv"
    assert settings.store.get_secret_value() == f"sqlite:///{tmp_path}/markov-rca.db"


@pytest.mark.parametrize(
    ("extra", "named"),
    [
        ("timezon: UTC", "timezon is not a known setting"),
        ("timezone: Berlin", "Europe/Berlin"),
        ("analysis: {session_gap: 30}", "analysis.session_gap: write a number with a unit"),
        ("analysis: {rank: best}", "'evidence' or 'delta'"),
        ("anomalies: {type: influxdb}", "anomalies.database is missing"),
        ("anomalies: {type: influx}", "anomalies.type must be one of 'influxdb'"),
        ("anomalies: {path: alerts.csv}", "anomalies.type is missing"),
        ("notify: [{type: webhook, ur: x}]", "notify[0].ur is not a known setting"),
        ("events: {}", "events is given twice"),
        ("store: [", "not valid YAML"),
    ],
)
def test_a_wrong_key_is_named_on_one_line(load, extra, named):
    with pytest.raises(InputError) as raised:
        load(SMALLEST + extra)
    assert named in str(raised.value)
    assert "\n" not in str(raised.value)


@pytest.mark.parametrize("line", ["uri: [mongodb://u:hunter2@h", "url: mongodb://u:hunter2@h"])
def test_no_error_repeats_a_secret(load, line):
    with pytest.raises(InputError) as raised:
        load(f"events:\n  type: mongodb\n  database: d\n  collection: c\n  {line}\n")
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_config_as_windows_saves_it(load, encoding):
    text = SMALLEST + "analysis:\n  goals: [café, no, 007]\nnotify:\n"
    assert load(text.replace("\n", "\r\n").encode(encoding)).analysis.goals == ("café", "no", "007")


def test_the_environment_overrides_the_file(load, monkeypatch):
    monkeypatch.setenv("MARKOV_RCA_EVENTS__URI", "mongodb://u:hunter2@127.0.0.1")
    settings = load("events: {type: mongodb, uri: mongodb://127.0.0.1, database: d, collection: c}")
    assert settings.events.uri.get_secret_value() == "mongodb://u:hunter2@127.0.0.1"
    assert "hunter2" not in repr(settings)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"nowhere\.yaml: No such file"):
        load_settings(tmp_path / "nowhere.yaml")
