"""The soak itself: monitoring writes, passes are killed, servers restart and the receiver fails."""

import random
import signal
import sys
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from itertools import chain

import sqlalchemy as sa

from benchmarks.soak.audit import audit
from benchmarks.soak.relay import Relay
from benchmarks.soak.stage import Stage, exit_status
from benchmarks.soak.stories import Monitoring, Outage, outages
from markov_rca.sources.influxdb.writing import write_anomalies
from markov_rca.store import outbox
from markov_rca.store.destinations import destinations
from markov_rca.store.mutes import add_mute, end_mute
from markov_rca.store.reports import list_reports, load_reports
from markov_rca.store.schema import incidents
from tests.support.receiver import HANG
from tests.support.servers import wait_until

_ANSWERS = [200] * 7 + [500, (429, {"Retry-After": "1"}), HANG]
_STEPS = 4
_LEASES = {"an analysis": incidents, "a delivery": destinations}


def soak(store_url: str | None, kills: int, restarts: int, seed: int) -> tuple[Counter[str], dict[str, int]]:
    """What happened, and the faults that were found. With no URL, the store is SQLite."""
    chance, answers = random.Random(seed), random.Random(seed)
    now = datetime.now(UTC).replace(second=0, microsecond=0)
    monitoring = Monitoring(now, kills, chance)
    with ExitStack() as stack:
        stage = Stage(stack, store_url)
        shared = outages(now, kills)
        for scope in monitoring.scopes:
            stage.load_shop(scope, now)
        for outage in shared:
            for scope in outage.scopes:
                stage.load_shop(scope, now, outage)
        steps = chain.from_iterable(
            _live_through(stage, each, number % 2 == 1) for number, each in enumerate(shared)
        )
        rounds_a_step = max(1, kills // (_STEPS * len(shared)))
        stage.receiver.script += _ANSWERS[-3:]  # so that the shortest soak meets each failure
        stage.receiver.answer = lambda _call: answers.choice(_ANSWERS)
        run = _Run(stage, chance)
        plan = [None] * kills + [stage.mongo, stage.influx] * restarts
        chance.shuffle(plan)
        while plan:
            write_anomalies(stage.settings.anomalies, monitoring.next_writes())
            if run.restart_mid_read(plan[-1]) if plan[-1] else run.kill_a_pass():
                plan.pop()
                if len(plan) % rounds_a_step == 0:
                    next(steps, None)
                if len(plan) % 20 == 0:
                    print(f"{len(plan)} kills and restarts to go", file=sys.stderr)

        for _ in steps:
            run.whole_pass()
        write_anomalies(stage.settings.anomalies, monitoring.last_writes())
        wait_until(
            lambda: run.whole_pass() == 0 and not run.is_anything_waiting(), 900, "the outbox to empty"
        )
        with stage.store.reading() as connection:
            reports = load_reports(connection, [row.incident_id for row in list_reports(connection)])
        calls, log = stage.receiver.calls, stage.log.read_text()
        told = {call.json["data"]["incident"]["id"] for call in calls}
        run.counts.update(
            {
                "MongoDB restarts mid-read": stage.mongo.restarts,
                "InfluxDB restarts mid-read": stage.influx.restarts,
                "answers of 500": sum(call.answer == 500 for call in calls),
                "answers of 429": sum(isinstance(call.answer, tuple) for call in calls),
                "timeouts": sum(call.answer == HANG for call in calls),
                "incidents": len(reports),
                "merges": sum(bool(each.incident.merged_into) for each in reports),
                "of them never announced": sum(
                    bool(each.incident.merged_into) and each.incident.id not in told for each in reports
                ),
                "shared incidents": len({each.incident.shared_id for each in reports} - {None}),
                "muted incidents": sum(bool(each.incident.mute) for each in reports),
                "messages": len(run.written),
                "messages taken twice, under one id": len(stage.receiver.taken) - len(run.written),
            }
        )
        crashes = log.count("Traceback") + log.count("Unexpected")
        return run.counts, audit(monitoring.begun, shared, stage.logs, reports, run.written, calls) | {
            "crashes": crashes
        }


def _live_through(stage: Stage, outage: Outage, is_muted_at_first: bool) -> Iterator[None]:
    """Passes run, and are killed, at each pause."""
    now, source = datetime.now(UTC), stage.settings.anomalies
    with stage.store.transaction() as connection:
        add_mute(connection, now, now + timedelta(days=1), "Soak", client=outage.scopes[2].client)
        whole = is_muted_at_first and add_mute(
            connection, now, now + timedelta(days=1), "Soak", event=outage.event, kind="blocked"
        )
    write_anomalies(source, outage.firing[:1])
    yield
    write_anomalies(source, outage.firing[1:])
    yield
    if whole:
        with stage.store.transaction() as connection:
            end_mute(connection, whole.id, datetime.now(UTC))
    yield
    for scope in outage.scopes:
        stage.load_late_events(scope)
    write_anomalies(source, outage.alerts)
    yield


class _Run:
    def __init__(self, stage: Stage, chance: random.Random) -> None:
        self.stage, self.chance = stage, chance
        during = [f"SIGKILLs during {work}" for work in _LEASES]
        self.counts = Counter(dict.fromkeys(["SIGKILLs", *during, "passes run beside another"], 0))
        self.written: set[str] = set()
        self.pass_seconds = 3.0

    def kill_a_pass(self) -> bool:
        """At a random moment of its work. False if it had finished by then."""
        stage = self.stage
        earlier = {work: stage.lease_holders(table) for work, table in _LEASES.items()}
        process, pass_id = stage.pass_at_work()
        rival = stage.start_pass() if self.chance.random() < 0.2 else None
        # Early moments are favoured, because a pass spends its end waiting for retries.
        time.sleep(self.pass_seconds * self.chance.random() ** 2)
        process.kill()
        was_killed = exit_status(process) == -signal.SIGKILL and not stage.has_finished(pass_id)
        self.pass_seconds *= 1.02 if was_killed else 0.8  # so that the moments span a pass on any machine
        self.counts["SIGKILLs"] += was_killed
        if rival:
            self.counts["passes run beside another"] += 1
            rival.join()
        else:
            for work, table in _LEASES.items():
                self.counts[f"SIGKILLs during {work}"] += bool(stage.lease_holders(table) - earlier[work])
        self._note_messages()
        return was_killed

    def restart_mid_read(self, relay: Relay) -> bool:
        """False if the pass had nothing to read from that server."""
        relay.armed.release()
        self.whole_pass()
        with relay.restarting:
            return not relay.armed.acquire(blocking=False)

    def whole_pass(self) -> int | None:
        status = exit_status(self.stage.start_pass())
        self._note_messages()
        return status

    def is_anything_waiting(self) -> bool:
        with self.stage.store.reading() as connection:
            is_due = sa.select(incidents.c.id).filter_by(analysed_state=None, is_settled=False)
            return bool(outbox.list_messages(connection, [outbox.PENDING]) or connection.scalar(is_due))

    def _note_messages(self) -> None:
        with self.stage.store.reading() as connection:
            self.written |= {row.id for row in outbox.list_messages(connection)}
