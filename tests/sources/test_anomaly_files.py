import pandas as pd
import pytest

from markov_rca.errors import InputError
from markov_rca.sources.frames import frame_anomalies
from markov_rca.sources.opening import read_anomaly_file
from markov_rca.values import Anomaly, Scope
from tests.support.events import ZONE, at

CLEAN = "event,start,end\ncart,2026-06-03 14:00,2026-06-30 15:00\nNA,2026-06-30 14:30,\n"
ANOMALIES = [Anomaly(Scope(), "cart", at("14:00", day=3), at("15:00")), Anomaly(Scope(), "NA", at("14:30"))]


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "alerts.csv").write_text(text)
        return read_anomaly_file(tmp_path / "alerts.csv", ZONE)

    return read


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeffAlerts;;\n\n" + CLEAN.replace(",", ";").replace("event;start", "Event; Start"),
        "event,start,end\ncart,03/06/2026 14:00,30/06/2026 15:00\nNA,30/06/2026 14:30,open\n",
        "metric_name,start_anomaly,end_anomaly\ncart,1780495200000,1782831600000\nNA,1782829800000,0\n",
    ],
)
def test_however_they_were_saved(read, text):
    assert read(text) == ANOMALIES


@pytest.mark.parametrize(
    ("cells", "figures"),
    [
        ("1234.5;20", (1234.5, 20)),
        ("1,234.5;2,000", (1234.5, 2000)),
        ("1234,5;2.000", (1234.5, 2000)),
        ("\uff11\uff12\uff0e\uff15;0", (12.5, 0)),
        ("12,50;12.50", (12.5, 12.5)),
        ("inf;#DIV/0!", (None, None)),
    ],
)
def test_its_figures_however_they_were_written(read, cells, figures):
    (alert,) = read(f"event;start;end;expected;observed\ncart;2026-06-30 14:00;;{cells}\n")
    assert (alert.expected, alert.observed) == figures


def test_from_a_dataframe():
    times = {"start": [at("14:00", day=3), at("14:30")], "end": [at("15:00"), pd.NaT]}
    assert frame_anomalies(pd.DataFrame({"event": ["cart", "NA"], **times}), ZONE) == ANOMALIES


def test_a_header_alone_means_no_alerts(read):
    assert read("event,start,end\n") == []


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "is empty"),
        (CLEAN.replace(",end", ",until"), "anomalies.fields.end"),
        (CLEAN.replace("06-30 15", "06-02 15"), "anomaly 1 .* before its start"),
        (CLEAN.replace("2026-06-30 15:00", "teatime"), "unreadable time 'teatime'"),
        (CLEAN + "a,b,c,d\n", "row 4"),
        ("event,start,end\ncart,03/06/2026 14:00,\n", "ambiguous"),
    ],
)
def test_no_alert_goes_missing_in_silence(read, text, cause):
    with pytest.raises(InputError, match=cause):
        read(text)


def test_the_real_alerts_load_as_they_are(real_data):
    anomalies = [
        a for name in "ab" for a in read_anomaly_file(real_data / f"alerts_company_{name}.csv", ZONE)
    ]
    assert len(anomalies) == 154
    assert (anomalies[0].scope, anomalies[0].event) == (Scope("default", "26"), "1")
