"""A log with a known fault, in each shape that a vendor delivers, gives the report of three plain columns.

Pages are page views with a URL, and visitors sign in at the cart.
"""

import json
from datetime import timedelta
from functools import cache
from typing import NamedTuple
from zoneinfo import ZoneInfo

import pandas as pd
import pytest

from markov_rca.analysis.request import Request
from markov_rca.analysis.run import analyze
from markov_rca.simulation.faults import Fault, inject
from markov_rca.simulation.shop import shop_events
from markov_rca.sources.frames import frame_source
from markov_rca.sources.opening import open_events, open_files
from markov_rca.values import Span
from tests.support.events import ZONE, at, in_mongodb

TOKYO = ZoneInfo("Asia/Tokyo")  # no export is in it
PAGES = {"home": "/", "product": "/product/{id}", "category": "/category", "cart": "/cart", "help": "/help"}
WEBKIT = "Mozilla/5.0 (Macintosh; Intel Mac OS X 10_15_7) AppleWebKit/605.1.15 (KHTML, like Gecko)"
AGENTS = {
    "Safari": f"{WEBKIT} Version/17.4 Safari/605.1.15",
    "Chrome": f"{WEBKIT} Chrome/124.0.0.0 Safari/537.36",
    "Edge": f"{WEBKIT} Chrome/124.0.0.0 Safari/537.36 Edg/124.0.0.0",
    "Firefox": "Mozilla/5.0 (Macintosh; Intel Mac OS X 10.15; rv:125.0) Gecko/20100101 Firefox/125.0",
}


class Hit(NamedTuple):
    id: str
    device: str
    account: str | None
    signs_in: bool
    action: str | None
    path: str
    url: str
    time: pd.Timestamp
    browser: str

    @property
    def utc(self):
        return f"{self.time:%Y-%m-%d %H:%M:%S.%f}"


@cache
def plain_log():
    days = [shop_events(at("13:30", day), at("16:00", day), 5_000, seed=day) for day in (23, 30)]
    log = inject(pd.concat(days), Fault("blocked", "add_to_cart", at("14:00"), segment={"browser": "Safari"}))
    log["user"] = log["user"].astype(str) + log["timestamp"].dt.strftime("-%d")
    return log.assign(event=log["event"].replace(PAGES))[["user", "event", "timestamp", "browser"]]


@cache
def hits():
    found, signed_in = [], set()
    for number, (user, name, time, browser) in enumerate(plain_log().itertuples(index=False)):
        signs_in = name == "/cart" and user not in signed_in
        signed_in |= {user} if signs_in else set()
        action, path = (None, name.format(id=number)) if name[0] == "/" else (name, "/anywhere")
        account = f"account-{user}" if user in signed_in else None
        url = f"https://shop.example{path}?utm_source={number}"
        found.append(Hit(f"m{number}", f"device-{user}", account, signs_in, action, path, url, time, browser))
    return found


def segment_api(hit):
    page = {"path": hit.path, "url": hit.url}
    own = {"type": "track", "event": hit.action} if hit.action else {"type": "page", "properties": page}
    ids = {"messageId": hit.id, "anonymousId": hit.device, "userId": hit.account}
    context = {"page": page, "userAgent": AGENTS[hit.browser]}
    yield {**ids, **own, "timestamp": hit.time.isoformat(), "context": context}


def segment_tables(hit):
    own = (
        {"event": hit.action, "event_text": hit.action} if hit.action else {"url": hit.url, "path": hit.path}
    )
    ids = {"id": hit.id, "anonymous_id": hit.device, "user_id": hit.account}
    yield {**ids, **own, "timestamp": hit.utc, "context_user_agent": AGENTS[hit.browser]}


def mixpanel_api(hit):
    ids = {"distinct_id": hit.account or f"$device:{hit.device}", "$device_id": hit.device}
    ids |= {"$user_id": hit.account} if hit.account else {}
    more = {
        "time": hit.time.timestamp(),
        "$insert_id": hit.id,
        "$browser": hit.browser,
        "$current_url": hit.url,
    }
    yield {"event": hit.action or "$mp_web_page_view", "properties": ids | more}


def mixpanel_pipeline(hit):
    yield {
        "event_name": hit.action or "$mp_web_page_view",
        "time": f"{hit.utc} UTC",
        "distinct_id": hit.account or f"$device:{hit.device}",
        "device_id": hit.device,
        "user_id": hit.account,
        "insert_id": hit.id,
        "properties": {"$browser": hit.browser, "$current_url": hit.url},
    }


def mixpanel_table(hit):
    (row,) = mixpanel_pipeline(hit)
    del row["properties"]
    name = row.pop("event_name")
    yield {"event_id": hit.id, "name": name, **row, "browser": hit.browser, "current_url": hit.url}


def amplitude(hit):
    yield {
        "amplitude_id": hit.device,
        "device_id": hit.device,
        "user_id": hit.account,
        "event_type": hit.action or "[Amplitude] Page Viewed",
        "event_time": hit.utc,
        "$insert_id": hit.id,
        "platform": "Web",
        "event_properties": {"[Amplitude] Page Location": hit.url},
        "user_properties": {"browser": hit.browser},
    }


def posthog(hit):
    def row(name, time, **more):
        who = {"distinct_id": hit.account or hit.device}
        page = {"$browser": hit.browser, "$current_url": hit.url, "$time": time.timestamp()}
        ids = {"uuid": f"{hit.id}{name}", **who}
        return {**ids, "event": name, "timestamp": time.isoformat(), "properties": who | page | more}

    if hit.signs_in:
        yield row("$identify", hit.time, **{"$anon_distinct_id": hit.device})
    yield row(hit.action or "$pageview", hit.time)
    if not hit.action:
        yield row("$pageleave", hit.time + timedelta(seconds=1))


def ga4(hit):
    values = {"ga_session_number": (None, 1), "page_location": (hit.url, None)}
    yield {
        "event_date": f"{hit.time:%Y%m%d}",
        "event_timestamp": hit.time.value // 1000,
        "event_name": hit.action or "page_view",
        "event_params": [
            {"key": k, "value": {"string_value": s, "int_value": i}} for k, (s, i) in values.items()
        ],
        "user_id": hit.account,
        "user_pseudo_id": hit.device,
        "device": {"web_info": {"browser": hit.browser}},
        "platform": "WEB",
    }


def ga4_table(hit):
    ids = {"user_id": hit.account, "user_pseudo_id": hit.device}
    more = {"param_page_location": hit.url, "device_web_info_browser": hit.browser}
    yield {"name": hit.action or "page_view", "timestamp": hit.utc, **ids, **more}


def snowplow(hit):
    yield {
        "event": "struct" if hit.action else "page_view",
        "event_id": hit.id,
        "user_id": hit.account,
        "domain_userid": hit.device,
        "page_url": hit.url,
        "se_action": hit.action,
        "useragent": AGENTS[hit.browser],
        "derived_tstamp": hit.utc,
        "event_name": "event" if hit.action else "page_view",
    }


def umami(hit):
    ids = {"website_id": "w", "session_id": hit.device, "event_id": hit.id, "distinct_id": None}
    kind = {"event_type": 2 if hit.action else 1, "event_name": hit.action}
    yield {**ids, "browser": hit.browser, "url_path": hit.path, **kind, "created_at": hit.utc}


def as_text(rows):
    """Objects and lists as JSON text, as warehouses export them."""
    return pd.DataFrame(
        {k: json.dumps(v) if isinstance(v, dict | list) else v for k, v in row.items()} for row in rows
    )


def tables(rows, folder):
    for name, is_track in (("tracks", True), ("pages", False)):
        pd.DataFrame(row for row in rows if ("event" in row) == is_track).to_csv(
            folder / f"{name}.csv", index=False
        )


def enriched_tsv(rows, folder):
    places = (5, 6, 12, 15, 29, 54, 77, 124, 126)
    cells = pd.DataFrame(rows).set_axis(places, axis=1).reindex(columns=range(131))
    cells.to_csv(folder / "part-0000", sep="\t", header=False, index=False)


WRITERS = {
    "lines": lambda rows, folder: (folder / "a.jsonl").write_text("\n".join(map(json.dumps, rows))),
    "answer": lambda rows, folder: (folder / "a.json").write_text(
        json.dumps({"next": None, "results": rows})
    ),
    "lines of text": lambda rows, folder: as_text(rows).to_json(
        folder / "a.json", orient="records", lines=True
    ),
    "csv": lambda rows, folder: as_text(rows).to_csv(folder / "a.csv", index=False),
    "parquet": lambda rows, folder: pd.DataFrame(rows).to_parquet(folder / "a.parquet"),
    "parquet of text": lambda rows, folder: as_text(rows).to_parquet(folder / "a.parquet"),
    "tables": tables,
    "enriched": enriched_tsv,
}
SHAPES = {
    segment_api: ["lines"],
    segment_tables: ["tables"],
    mixpanel_api: ["lines", "csv"],
    mixpanel_pipeline: ["lines", "parquet of text"],
    mixpanel_table: ["csv"],
    amplitude: ["lines", "csv"],
    posthog: ["answer", "lines of text", "csv", "parquet of text", "pandas", "mongodb"],
    ga4: ["lines", "parquet", "csv", "pandas", "mongodb"],
    ga4_table: ["csv"],
    snowplow: ["lines", "csv", "enriched"],
    umami: ["csv"],
}


def findings(source):
    report = analyze(source, Request(Span(at("14:00"), at("16:00")), now=at("23:00")))
    counts = {
        (each.source, each.target): (each.window_count, each.baseline_count) for each in report.transitions
    }
    return counts, report.cause.event, report.cause.kind, report.cause.segment


@cache
def plain_findings():
    found = findings(frame_source(plain_log(), ZONE))
    assert found[1:] == ("add_to_cart", "blocked", {"browser": "Safari"})
    return found


@pytest.mark.parametrize(
    ("vendor", "shape"), [(vendor, shape) for vendor in SHAPES for shape in SHAPES[vendor]]
)
def test_an_export_gives_the_report_of_plain_columns(vendor, shape, tmp_path, request):
    rows = [row for hit in hits() for row in vendor(hit)]
    if shape == "pandas":
        source = frame_source(pd.DataFrame(rows), TOKYO)
    elif shape == "mongodb":
        time = "event_timestamp" if vendor is ga4 else "timestamp"
        source = open_events(in_mongodb(request.getfixturevalue("mongod"), rows, index=time), TOKYO)
    else:
        WRITERS[shape](rows, tmp_path)
        source = open_files(tmp_path, TOKYO)
    assert findings(source) == plain_findings()
