"""Failures, fairness and leases, with the real analysis wrapped so that a test can hold it up."""

import os
import signal
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import timedelta

import psutil
import pytest
import sqlalchemy as sa

from markov_rca.errors import MarkovRcaError
from markov_rca.pipeline import executors, run, schedule, work
from markov_rca.pipeline.executors import Executor, do_job
from markov_rca.pipeline.intake import record_alerts
from markov_rca.pipeline.run import run_pass
from markov_rca.store.database import open_store
from markov_rca.store.passes import last_pass
from markov_rca.store.schema import incidents
from markov_rca.values import Anomaly, Scope
from tests.support.cli import COMMAND
from tests.support.servers import wait_until
from tests.support.site import Site, at, shop_log


def executor_that(before, size=2):
    """Calls `before(request)` ahead of each job."""

    @contextmanager
    def open_executor(_settings, events, _analyses):
        def do(job):
            before(job.request)
            return do_job(job, events)

        yield Executor(size, do)

    return open_executor


def leased(site):
    with open_store(site.settings.store) as store, store.reading() as connection:
        return connection.scalars(sa.select(incidents.c.id).where(incidents.c.lease_token.is_not(None))).all()


def test_a_failing_scope_stops_no_other_and_is_tried_again(site, receiver):
    site.alert("checkout", 14, 17)
    site.alert("checkout", 14, 17, client="zenith")
    outcome = run_pass(site.settings, now=at(20))
    assert [each.incident.client for each in outcome.reports] == ["acme"]
    with pytest.raises(MarkovRcaError, match=r"^zenith/web: .*has no events") as raised:
        outcome.raise_for_failures()
    assert raised.value.exit_status == 1
    with open_store(site.settings.store) as store, store.reading() as connection:
        assert (last_pass(connection).stored, last_pass(connection).failed) == (1, 1)

    site.clients = ("acme", "zenith")
    site.write_events(shop_log())
    assert [each.incident.client for each in site.run(21)] == ["zenith"]
    assert [len(body.get("covers", [1])) for body in receiver.taken] == [1, 2]


def test_a_stray_alert_stops_failing_passes_after_the_look_back_but_is_never_dropped(site):
    site.alert("checkout", 14, 17, client="zenith")
    assert run_pass(site.settings, now=at(18)).failures
    assert run_pass(site.settings, now=at(18 + 25)).failures  # nothing shows yet that the config is right

    site.alert("checkout", 14, 17)
    run_pass(site.settings, now=at(18 + 26))
    outcome = run_pass(site.settings, now=at(18 + 27))
    assert (outcome.failures, len(outcome.warnings)) == ([], 1)

    site.clients = ("acme", "zenith")
    site.write_events(shop_log())
    assert [each.incident.client for each in site.run(18 + 28)] == ["zenith"]


def test_a_bug_in_one_analysis_is_one_line_and_that_incident_s_alone(site):
    site.alert("search", 2, 3)
    site.alert("checkout", 14, 17)
    outcome = run_pass(
        site.settings, now=at(18), open_executor=executor_that(lambda job: 1 / (job.span.start != at(2)))
    )
    assert len(outcome.reports) == 1
    assert "Unexpected ZeroDivisionError at test_work.py" in outcome.failure_lines[0]
    assert leased(site) == []


def test_a_malformed_alert_does_not_hide_the_others(site):
    site.alert("search", 3, 2)
    site.alert("checkout", 14, 17)
    outcome = run_pass(site.settings, now=at(18))
    assert len(outcome.reports) == 1
    assert "before its start" in outcome.failure_lines[0]


def test_a_client_that_hangs_holds_up_neither_the_reports_nor_the_messages_of_others(
    site, receiver, monkeypatch
):
    monkeypatch.setattr(work, "_LONGEST_LULL", timedelta(seconds=1))
    site.clients = ("acme", "huge")
    site.write_events(shop_log())
    for hour in range(3):
        site.alert("search", 2 * hour, 2 * hour + 1)
        site.alert("search", 10 + 2 * hour, 11 + 2 * hour, client="huge")

    def hang_until_acme_has_heard(request):
        if request.scope.client == "huge":
            wait_until(lambda: len(receiver.taken) >= 3, 60, "acme's messages")

    assert len(site.run(mode="history", open_executor=executor_that(hang_until_acme_has_heard))) == 6
    assert [body["data"]["incident"]["client"] for body in receiver.taken[:3]] == ["acme"] * 3


def test_news_comes_first_and_history_beyond_the_budget_waits_for_the_next_pass(site):
    site.alert("search", -50, -49)
    site.alert("checkout", 14, 17)
    (news,) = site.run(18, history_budget=timedelta(microseconds=1))
    (history,) = site.run(18)
    assert (news.incident.start, history.incident.start) == (at(14), at(-50))


def test_an_idle_pass_looks_for_late_events_in_a_few_incidents_in_turn(site, monkeypatch):
    monkeypatch.setattr(schedule, "MOST_RECHECKS", 2)
    for hour in range(0, 8, 2):
        site.alert("search", hour, hour + 1)
    site.run(10)
    looked_at = []
    for hours, so_far in ((11, 2), (12, 4)):
        assert (
            site.run(
                hours, open_executor=executor_that(lambda request: looked_at.append(request.incident_id))
            )
            == []
        )
        assert len(set(looked_at)) == len(looked_at) == so_far


def test_an_alert_that_arrives_during_the_analysis_is_in_the_same_pass_s_report(site):
    site.alert("checkout", 14, 17)

    def alert_arrives(_request):
        with open_store(site.settings.store) as store:
            record_alerts(
                store, site.settings, [Anomaly(Scope("acme", "web"), "purchase", at(15), at(17))], at(18)
            )

    (report,) = site.run(18, open_executor=executor_that(alert_arrives))
    assert len(report.incident.anomalies) == 2


def test_passes_at_once_analyse_and_notify_each_incident_once(site, receiver, store_url):
    site.configure(store=store_url, pipeline={"lease": "4s"})
    for hour in range(0, 12, 2):
        site.alert("search", hour, hour + 1)
    with ThreadPoolExecutor(3) as pool:
        stored = [report.incident.id for reports in pool.map(site.run, [18] * 3) for report in reports]
    assert len(stored) == len(set(stored)) == len(site.stored()) == 6
    assert receiver.types == ["opened"] * 6


def test_a_long_analysis_keeps_its_lease_and_the_next_pass_does_not_wait_for_it(site, store_url):
    site.configure(store=store_url, pipeline={"lease": "2s"})
    site.alert("checkout", 14, 17)
    has_begun, may_end = threading.Event(), threading.Event()
    with ThreadPoolExecutor(1) as pool:
        slow = pool.submit(
            site.run, 18, open_executor=executor_that(lambda _: has_begun.set() or may_end.wait(60))
        )
        has_begun.wait(60)
        second = site.run(18)
        may_end.set()
    assert (len(slow.result()), second) == (1, [])


def test_a_pass_that_has_lost_its_lease_stores_nothing(site, receiver, store_url):
    site.configure(store=store_url)
    site.alert("checkout", 14)

    def be_overtaken(_request):
        with open_store(site.settings.store) as store, store.transaction() as connection:
            connection.execute(incidents.update().values(lease_token=None, lease_until=None))
        site.run(16)

    assert site.run(15, open_executor=executor_that(be_overtaken)) == []
    assert [row.end for row in site.stored()] == [at(16)]
    assert receiver.types == ["opened"]


def test_the_very_next_pass_finishes_what_a_killed_one_began(tmp_path, store_url):
    site = Site(tmp_path, store=store_url, pipeline={"lease": "2s", "workers": 2})
    for hour in range(run.ANALYSES_FOR_PROCESSES):
        site.alert("search", hour, hour + 0.25)
    killed = psutil.Popen([*COMMAND, "run", "--config", site.config], stderr=subprocess.DEVNULL)
    wait_until(lambda: leased(site) and len(killed.children()) > 2, what="the workers")
    workers = killed.children()
    killed.kill()
    killed.wait()
    assert leased(site)

    site.configure(pipeline={"workers": 1})
    site.run()
    assert len(site.stored()) == run.ANALYSES_FOR_PROCESSES
    wait_until(lambda: not any(map(is_alive, workers)), 60, "the orphans to end")


def is_alive(process):
    return process.is_running() and process.status() != psutil.STATUS_ZOMBIE


def test_a_worker_process_that_is_killed_fails_one_incident_and_the_rest_equal_the_threads_reports(site):
    for hour in range(0, 8, 2):
        site.alert("search", hour, hour + 1)
    by_threads = {report.incident.id: report for report in site.run(48)}
    site.configure(store="sqlite:///second.db")

    def worker_processes():
        return {
            each
            for each in psutil.Process().children()
            if is_alive(each) and "spawn_main" in str(each.cmdline())
        }

    others = worker_processes()
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(
            run_pass, site.settings, now=at(48), open_executor=lambda *_: executors.processes(2)
        )
        os.kill(wait_until(lambda: worker_processes() - others).pop().pid, signal.SIGKILL)
    outcome = running.result()
    assert len(outcome.failures) == 1
    assert "was killed" in outcome.failure_lines[0]
    assert [report == by_threads[report.incident.id] for report in outcome.reports] == [True] * 3


@pytest.mark.parametrize(
    "kept_from", [24, 15.5, -24, -8 * 24], ids=["all", "half the window", "the baseline", "earlier weeks"]
)
def test_a_report_outlives_its_events(site, kept_from):
    site.alert("checkout", 14, 17)
    site.run(20)
    before = site.stored()
    site.write_events(shop_log()[shop_log()["timestamp"] >= at(kept_from)])
    assert site.run(100, since=at(0), again=True) == []
    assert site.stored() == before


def test_an_incident_whose_events_have_expired_is_still_resolved(site, receiver):
    site.alert("checkout", 14)
    (opened,) = site.run(16)
    site.alert("checkout", 14, 17)
    site.write_events(shop_log()[shop_log()["timestamp"] >= at(24)])
    (closed,) = site.run(30)
    assert (closed.causes, closed.incident.anomalies[0].end) == (opened.causes, at(17))
    assert receiver.types == ["opened", "resolved"]


def test_a_rule_that_leaves_fewer_events_is_no_loss_of_data(site):
    site.alert("checkout", 14, 17)
    (first,) = site.run(20)
    site.configure(events={"type": "files", "path": "events.parquet", "names": {"ignore": ["search"]}})
    (again,) = site.run(100, since=at(0), again=True)
    assert again.window.events < first.window.events
