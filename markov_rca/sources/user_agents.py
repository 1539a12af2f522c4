"""Browser, operating system and device, from a user agent."""

import re
from functools import lru_cache

import polars as pl
lazy import ua_parser

NAMES = ("browser", "os", "device")


def described(agents: pl.Series) -> pl.DataFrame:
    distinct = agents.drop_nulls().unique()
    rows = [_parsed(agent) for agent in distinct.str.head(500)]
    table = pl.DataFrame(rows, dict.fromkeys(NAMES, pl.String), orient="row").with_columns(agent=distinct)
    return agents.to_frame("agent").join(table, on="agent", how="left", maintain_order="left").drop("agent")


@lru_cache(maxsize=50_000)
def _parsed(agent: str) -> tuple[str | None, str | None, str | None]:
    browser, system = ua_parser.parse_user_agent(agent), ua_parser.parse_os(agent)
    if not agent.startswith("Mozilla/"):  # an app's or a server's library
        return None, system and system.family, None  # type: ignore[return-value]
    # The library names models, not sizes. Browsers mark a phone with "Mobi".
    is_tablet = "iPad" in agent or ("Android" in agent and "Mobi" not in agent)
    device = "tablet" if is_tablet else "mobile" if "Mobi" in agent else "desktop"
    # The device is an attribute of its own, so Mobile Safari is Safari.
    family = re.sub(r"^Mobile | Mobile| iOS$", "", browser.family) if browser else None
    return family, system.family if system else None, device
