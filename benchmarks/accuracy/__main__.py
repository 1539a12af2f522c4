import argparse
import json
import os
from collections import Counter
from pathlib import Path

from benchmarks.accuracy.cases import GROUPS, case_names
from benchmarks.accuracy.running import read_results, run_cases
from benchmarks.accuracy.table import print_tables


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.accuracy")
    parser.add_argument("--tuning", action="store_true", help="use the dates and seeds kept for tuning")
    parser.add_argument(
        "--only",
        nargs="+",
        metavar="GROUP",
        help=f"{', '.join(GROUPS)}; or more of a case's name, such as shapes/ramp",
    )
    parser.add_argument("--cases", type=int, metavar="N", help="the first N cases of each variant")
    parser.add_argument("--workers", type=int, default=os.cpu_count())
    parser.add_argument("--results", type=Path, metavar="FILE", help="write a line of JSON for each case")
    parser.add_argument("--table", type=Path, metavar="FILE", help="run nothing: print these results")
    arguments = parser.parse_args()
    if arguments.table:
        print_tables(read_results(arguments.table))
        return

    names, taken = [], Counter()
    for name in case_names(arguments.tuning):
        if not arguments.only or any(f"{name}/".startswith(f"{each}/") for each in arguments.only):
            taken[name.group, name.variant] += 1
            if arguments.cases is None or taken[name.group, name.variant] <= arguments.cases:
                names.append(name)
    if not names:
        parser.error(f"no case is chosen: the groups are {', '.join(GROUPS)}")
    results = []
    with (arguments.results or Path(os.devnull)).open("w", encoding="utf-8") as file:
        for result in run_cases(names, arguments.workers):
            results.append(result)
            print(json.dumps(result), file=file, flush=True)
    print_tables(results)


if __name__ == "__main__":
    main()
