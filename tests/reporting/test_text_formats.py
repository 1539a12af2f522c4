import csv
import io
import json
import re
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from markov_rca.errors import InputError
from markov_rca.reporting import figures
from markov_rca.reporting.formats import FORMATS, render, render_file
from markov_rca.reporting.headline import headline
from markov_rca.reporting.report import Report
from markov_rca.reporting.text import markdown_text, visible
from markov_rca.reporting.today import as_of_today
from tests.support.diagnoses import broken_shop, diagnosis_of
from tests.support.reports import FOREIGN, HOSTILE, START, make_report, with_cause

MARKDOWN = MarkdownIt("commonmark").enable(["table", "strikethrough"])


def facts(report):
    return {fact.label: (fact.value, fact.detail) for fact in headline(report).facts}


def test_the_headline_answers_the_four_questions_in_the_local_zone():
    assert facts(make_report(timezone="Europe/Paris")) == {
        "What broke": ("add_to_cart", "Blocked: users cannot get to it"),
        "For whom": ("browser = Safari", "80% of attempts hit"),
        "Since": ("16:40 CEST", "Tue 30 Jun 2026, 10 min before the first alert"),
        "Cost": ("118 fewer purchase events", "likely 94 to 142"),
    }


def test_lost_tracking_is_not_quoted_as_a_loss():
    impact = {"event": "cart", "change": -300, "low": -330, "high": -270, "is_real": False}
    report = with_cause(
        kind="tracking_lost", impact=[{"event": "purchase", "change": 0, "low": 0, "high": 0}, impact]
    )
    assert facts(report)["Cost"] == ("No real loss", "300 fewer cart events, in the log only")
    assert {row["impact_change"] for row in csv.DictReader(io.StringIO(report.to_csv()))} == {""}


def test_the_cost_claims_no_more_than_is_known():
    unclear = {"event": "purchase", "change": -2, "low": -9, "high": 5}
    clear = {"event": "cart", "change": -80, "low": -90, "high": -70}
    assert facts(with_cause(impact=[unclear]))["Cost"] == ("No clear loss", "-9 to +5 purchase events")
    assert facts(with_cause(impact=[unclear, clear]))["Cost"][0] == "80 fewer cart events"
    assert facts(with_cause(kind="data_gap", impact=[clear | {"is_real": False}]))["Cost"][0] == "Not known"


def test_a_route_and_a_filter_are_part_of_who_was_hit():
    routed = with_cause(segment=None, route=["search", "product"])
    assert facts(routed)["For whom"][0] == "Users via search → product"
    filtered = with_cause(segment=None).model_copy(update={"filter": {"country": "DE"}})
    assert facts(filtered)["For whom"][0] == "country = DE"


def test_bots_are_not_blamed_on_a_step():
    shown = facts(with_cause(kind="bots"))
    assert (shown["What broke"][0], shown["For whom"][0]) == ("No step: bots", "No real users")


def test_a_candidate_is_never_shown_as_the_cause():
    report = make_report(verdict="no_clear_cause", summary="Nothing stands out.")
    assert facts(report)["What broke"][0] == "No step stands out"
    assert "Closest candidates" in report.to_markdown() and "## Impact" not in report.to_markdown()


@pytest.mark.parametrize("format", FORMATS)
def test_every_format_copes_with_an_empty_report_and_with_none(format):
    empty = {"start": START, "end": START, "events": 0, "sessions": 0}
    report = make_report(
        verdict="insufficient_data",
        summary="Nothing to compare with.",
        window=empty,
        **{"causes": [], "transitions": [], "baseline": None, "journeys": None},
    )
    assert "Nothing to compare with." in render([report], format)
    assert re.search(r"No incidents|^\[\]|^incident,client", render([], format))


def test_an_unknown_format_lists_the_known():
    with pytest.raises(InputError, match="html, markdown, csv"):
        render([], "pdf")


def test_json_and_the_matrices_give_back_the_report():
    report = make_report(FOREIGN)
    assert Report.model_validate(json.loads(render([report], "json"))[0]) == report
    assert report.matrix("window").loc[FOREIGN[3]].sum() == pytest.approx(1)
    assert (report.matrix("window") - report.matrix("baseline") - report.matrix()).abs().max().max() < 1e-12


def test_markdown_shows_names_as_text():
    tokens = MARKDOWN.parse(make_report(HOSTILE).to_markdown())
    inline = [child for token in tokens for child in token.children or []]
    assert {child.type for child in inline} == {"text", "strong_open", "strong_close"}
    shown = {child.content.replace("\u2060", "") for child in inline}
    assert {visible(name) for name in HOSTILE} <= shown


@given(st.text("ab1 \n\t_*`[]()<>!#|~$&;:/\\-+=.@", min_size=1).map(str.strip).filter(bool))
def test_any_text_survives_markdown(text):
    _, inline, _ = MARKDOWN.parse(markdown_text(text))
    assert {child.type for child in inline.children} == {"text"}
    assert "".join(child.content for child in inline.children).replace("\u2060", "") == visible(text)


def test_csv_has_every_transition_as_numbers_and_no_formula():
    names = ["=1+1", "+1", "-2+3", "@SUM(A1)", "\t=1", " =1", "a;=1", "поиск"]
    report = make_report(names, 50, incident={"client": "=cmd"})
    saved = render_file([report], "csv")
    rows = list(csv.DictReader(io.StringIO(saved.decode("utf-8-sig"))))
    assert saved.startswith(b"\xef\xbb\xbf")
    assert [float(row["delta"]) for row in rows] == [each.delta for each in report.transitions]
    texts = {row[column] for row in rows for column in ("from", "to", "client", "summary", "cause_event")}
    assert not [text for text in texts if text.lstrip()[0] in "=+-@"]
    assert {"'=1+1", "поиск"} <= texts


@pytest.mark.parametrize(
    ("zone", "hours", "expected"),
    [
        ("UTC", 3, "Sat 24 Oct 2026, 23:00 to Sun 25 Oct 2026, 02:00 UTC"),
        ("Europe/Paris", 3, "Sun 25 Oct 2026, 01:00 CEST to 03:00 CET"),
        ("Asia/Kathmandu", 1, "Sun 25 Oct 2026, 04:45 to 05:45 UTC+0545"),
    ],
)
def test_times_show_their_zone(zone, hours, expected):
    start = datetime(2026, 10, 24, 23, tzinfo=UTC)
    assert figures.stretch(start, start + timedelta(hours=hours), ZoneInfo(zone)) == expected


@pytest.mark.parametrize(
    ("share", "expected"),
    [(0, "0%"), (0.0004, "<0.1%"), (0.052, "5.2%"), (0.25, "25%"), (0.9999, ">99.9%"), (1, "100%")],
)
def test_a_share_is_never_rounded_to_all_or_nothing(share, expected):
    assert figures.percent(share) == expected


def test_a_resolved_incident_reads_in_the_past_tense_and_its_names_stay():
    name = "Order has been placed since 14:00"
    report = diagnosis_of(broken_shop("blocked", "checkout").replace({"event": {"checkout": name}}))
    assert report.summary.startswith(f"{name} has been failing since ")
    today = as_of_today(report, ZoneInfo("Asia/Tokyo"))
    assert re.match(rf"{name} was failing from 2[23]:\d\d JST", today.summary)
    assert as_of_today(report.with_incident(status="open"), report.zone).summary == report.summary
