"""`markov-rca check`: whether a config will work, before a pass depends on it."""

from collections.abc import Iterator

import typer

from markov_rca.cli.options import ConfigOption
lazy from markov_rca.errors import InputError
lazy from markov_rca.notify.destinations import problem_with
lazy from markov_rca.settings.loading import load_settings
lazy from markov_rca.settings.root import Settings
lazy from markov_rca.sources.checking import CheckResult, check_sources
lazy from markov_rca.sources.field_names import listed

_COLOURS = {"ok": "green", "warning": "yellow", "error": "red"}


def check(config: ConfigOption) -> None:
    """Test the config, both connections, the field names, the stored types and the index. Writes nothing."""
    statuses = [0]
    for result in _results(load_settings(config)):
        label = typer.style(f"{result.level:8}", fg=_COLOURS[result.level])
        typer.echo(label + result.text.replace("\n", "\n" + " " * 10), err=result.level == "error")
        statuses.append(result.exit_status)
    raise typer.Exit(max(statuses))


def _results(settings: Settings) -> Iterator[CheckResult]:
    yield CheckResult("ok", f"The config is valid. Times with no zone are read in {settings.timezone}.")
    scopes = yield from check_sources(settings.events, settings.anomalies, settings.zone)
    for route in settings.notify if scopes else ():
        for named, known in zip((route.clients, route.platforms), zip(*scopes, strict=True), strict=True):
            if unknown := sorted(set(named) - set(known)):
                text = f"Destination {route.key} names {listed(unknown)}, but the events are of"
                yield CheckResult("warning", f"{text} {listed(sorted(set(known)))}. Letter case counts.")
    problems = {route.key: problem for route in settings.notify if (problem := problem_with(route))}
    for key, problem in problems.items():
        yield CheckResult.of(InputError(f"Destination {key}: {problem.rstrip('.')}."))
    if settings.notify and not problems:
        yield CheckResult(
            "ok", f"Destinations: {len(settings.notify)}. Try them with `markov-rca notify test`."
        )
