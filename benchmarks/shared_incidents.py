"""A replay of 50 shops, 30 of which share a fault, while two others have faults of their own."""

import argparse
import sys
import time
from collections import Counter
from datetime import UTC, datetime, timedelta

import numpy as np
import pandas as pd

import markov_rca
from benchmarks.harness import print_table
from markov_rca.simulation.faults import Fault, inject
from markov_rca.simulation.shop import shop_events

ONSET = datetime(2026, 6, 30, 14, tzinfo=UTC)
LENGTH = timedelta(hours=3)


def replayed(
    shops: int, hit: int, seed: int = 0, length: timedelta = LENGTH, smallest: int = 300
) -> list[dict]:
    """The first `hit` shops share the fault, and the last two have their own."""
    end, last = ONSET + length, ONSET + length + timedelta(hours=5)
    sizes = np.geomspace(6000, smallest, hit).tolist() + [2000] * (shops - hit)
    own = [Fault("blocked", "search", ONSET, end), Fault("error", "payment", ONSET, end, share=0.8)]
    faults = [Fault("blocked", "checkout", ONSET, end)] * hit + [None] * (shops - hit - 2) + own
    logs = []
    for number, (size, fault) in enumerate(zip(sizes, faults, strict=True)):
        events = shop_events(ONSET - timedelta(days=9), last, size, 100 * seed + number)
        logs.append((inject(events, fault) if fault else events).assign(client=f"shop-{number:02}"))
    return markov_rca.replay(
        pd.concat(logs), ONSET - timedelta(hours=1), last, goals=["purchase"], client_column="client"
    )


def shops_in(message: dict) -> set[int]:
    places = message.get("covers") or [message["data"]["incident"]]
    return {int(each["client"].removeprefix("shop-")) for each in places}


def outcome(messages: list[dict], shops: int, hit: int, length: timedelta = LENGTH) -> dict[str, object]:
    shared = [each for each in messages if min(shops_in(each)) < hit]
    types = Counter(each["type"] for each in shared)
    own = [[each["type"] for each in messages if shops_in(each) == {shop}] for shop in (shops - 2, shops - 1)]
    return {
        "opening messages for the shared fault": types["incident.opened"],
        "updates": types["incident.updated"],
        "resolving messages": types["incident.resolved"],
        "broken shops in the last message": len(shops_in(shared[-1]) & set(range(hit))),
        "other shops ever in it": len(set().union(*map(shops_in, shared)) - set(range(hit))),
        "unrelated faults opened and resolved on their own": sum(
            (each.count("incident.opened"), each.count("incident.resolved")) == (1, 1) for each in own
        ),
        "messages about healthy shops": sum(hit <= min(shops_in(each)) < shops - 2 for each in messages),
        "minutes to the opening message": _minutes(shared[0], ONSET),
        "minutes from the repair to the last message": _minutes(shared[-1], ONSET + length),
    }


def _minutes(message: dict, since: datetime) -> int:
    return (datetime.fromisoformat(message["timestamp"]) - since) // timedelta(minutes=1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    began = time.process_time()
    messages = replayed(50, 30, parser.parse_args().seed)
    for each in messages:
        print(
            each["timestamp"],
            each["type"],
            each["data"]["incident"]["id"],
            each["data"]["summary"],
            file=sys.stderr,
        )
    figures = outcome(messages, 50, 30) | {"CPU seconds": round(time.process_time() - began)}
    print_table(["50 shops, 30 with one fault", ""], [[name, value] for name, value in figures.items()])


if __name__ == "__main__":
    main()
