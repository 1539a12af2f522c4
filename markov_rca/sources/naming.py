"""From the log's names to those of states: URLs folded, secrets masked, the config's rules applied."""

import re
from collections.abc import Iterable

import polars as pl

from markov_rca.settings.sources import NamingRules
from markov_rca.sources.masking import mask
from markov_rca.sources.vendors import NO_STEPS

_HOST = r"([a-z0-9-]+\.)+[a-z]{2,}(:\d+)?"
_URL = rf"^(/|[A-Za-z][A-Za-z0-9+.-]*://|{_HOST}/)"
_ORIGIN = rf"^([A-Za-z][A-Za-z0-9+.-]*://[^/]*|{_HOST})"
_ID = "|".join(
    (
        r"^\d+(\.[a-z]{2,5})?$",
        r"^[A-Za-z]{1,4}[-_]?\d{4,}$",  # ORD-8841
        r"\d{5}",  # blue-shirt-88412
        r"(?i:[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12})",
        r"^\d{4}-\d\d-\d\d$",
        r"^[^@]+(@|%40)[^@]+\.[A-Za-z]+$",
    )
)
_TOKEN = r"^([0-9a-fA-F]{8,}|([a-z]{2,5}_)?[A-Za-z0-9]{16,})$"  # an id if it has a digit too
# A page named for an HTTP status is the very error event that a report should show.
_STATUS_PAGE = r"^(/errors?)?/[45]\d\d(\.html?)?/?$"


def rename(names: pl.Series, rules: NamingRules) -> pl.DataFrame:
    """For each distinct name: `raw`, `folded` (null if blank) and `final` (null if blank or ignored)."""
    table = names.rename("raw").to_frame().with_columns(trimmed=names.str.strip_chars().str.normalize("NFC"))
    trimmed = pl.col("trimmed")
    table = table.with_columns(pl.when(trimmed != "").then(trimmed))
    has_urls = rules.fold_urls and table["trimmed"].str.contains(_URL).any()
    table = table.with_columns(folded=_folded(trimmed) if has_urls else trimmed)
    masked = mask(table["folded"]).to_frame().select(_as_ids(pl.first()) if has_urls else pl.first())
    folded = pl.col("folded")
    table = table.with_columns(is_folded=folded != trimmed, is_masked=folded != masked["folded"])
    table = table.with_columns(masked)

    final: pl.Expr = pl.when(~folded.is_in(NO_STEPS)).then(folded)
    for name, patterns in reversed(rules.group.items()):
        final = pl.when(_matches(patterns)).then(pl.lit(name)).otherwise(final)
    if rules.rename:
        renamed = (pl.col(c).replace_strict(rules.rename, default=None) for c in ("trimmed", "folded"))
        final = pl.coalesce(*renamed, final)
    if rules.ignore:
        final = pl.when(~_matches(rules.ignore)).then(final)
    return table.select("raw", "folded", "is_folded", "is_masked", final=final)


def _as_ids(name: pl.Expr) -> pl.Expr:
    """In a URL, a token that folding missed must give the same state as those that it caught."""
    return (
        pl.when(name.str.contains(_URL))
        .then(name.str.replace_all("/{token}", "/{id}", literal=True))
        .otherwise(name)
    )


def _matches(patterns: Iterable[str]) -> pl.Expr:
    """Whether a pattern fits the name, as logged or as folded."""
    wildcards = (".*".join(map(_escaped, pattern.split("*"))) for pattern in patterns)
    regex = f"(?s)^({'|'.join(wildcards)})$"
    return pl.col("trimmed").str.contains(regex) | pl.col("folded").str.contains(regex)


def _escaped(text: str) -> str:
    return re.sub(r"[\\.+?()|\[\]{}^$]", r"\\\g<0>", text)


def _folded(name: pl.Expr) -> pl.Expr:
    # A fragment that begins with a slash is a single-page app's route, so it stays.
    url = name.str.replace_all(r"\?[^#]*", "").str.replace(r"(?s)#([^/!].*)?$", "")
    url = url.str.replace_all(r";[^/#=]*=[^/#]*", "")  # ;jsessionid=
    origin = url.str.extract(_ORIGIN, 0).fill_null("").str.replace(r"//.*@", "//")
    path = url.str.replace(_ORIGIN, "")
    part = pl.element()
    is_id = part.str.contains(_ID) | (part.str.contains(_TOKEN) & part.str.contains(r"\d"))
    parts = path.str.split("/").list.eval(pl.when(is_id).then(pl.lit("{id}")).otherwise(part))
    path = pl.when(path.str.contains(_STATUS_PAGE)).then(path).otherwise(parts.list.join("/"))
    return pl.when(name.str.contains(_URL)).then(origin + path).otherwise(name)
