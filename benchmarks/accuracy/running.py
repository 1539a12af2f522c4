"""Running cases through `markov_rca.analyze`, and keeping a line of JSON for each."""

import json
import multiprocessing
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import asdict
from pathlib import Path

import markov_rca
from benchmarks.accuracy.audit import audit
from benchmarks.accuracy.cases import CaseName, build
from benchmarks.accuracy.judging import answer, judge
from benchmarks.accuracy.sessions import HOUR

_CAUSE_FIELDS = ("kind", "event", "related_event", "segment", "onset", "score", "is_solid", "preexisting")


def run_case(name: CaseName) -> dict:
    case = build(name)
    began = time.process_time()
    report = markov_rca.analyze(case.events, **case.options).to_dict()
    result = {
        "name": str(name),
        **asdict(name),
        "seconds": round(time.process_time() - began, 3),
        "verdict": report["verdict"],
        "summary": report["summary"],
        "causes": [{key: each[key] for key in _CAUSE_FIELDS} for each in report["causes"]],
        "truth": [
            {"events": sorted(each.events, key=str)[:4], "onset": str(each.onset), "segment": each.segment}
            for each in case.truth.changes
        ],
        **judge(report, case.truth),
        "refuted": audit(report, case.events, case.options["goals"]),
    }
    if name.group == "moved":
        shift = HOUR if name.number % 2 else -HOUR
        moved = case.options | {edge: case.options[edge] + shift for edge in ("start", "end")}
        result["moved_answer"] = answer(markov_rca.analyze(case.events, **moved).to_dict())
        result["is_steady"] = result["moved_answer"] == answer(report)
    return result


def run_cases(names: list[CaseName], workers: int) -> Iterator[dict]:
    if workers == 1:
        yield from map(run_case, names)
        return
    with ProcessPoolExecutor(workers, multiprocessing.get_context("spawn")) as pool:
        yield from pool.map(run_case, names, chunksize=4)


def read_results(path: Path) -> list[dict]:
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]
