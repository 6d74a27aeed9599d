"""The commands for chains: a live run, drafts and exploration."""

import json
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import click

from agent_eval.cli import options
from agent_eval.cli.output import json_option, say, show, show_json
from agent_eval.cli.progress import watching
from agent_eval.cli.running import finish_exploration

_chain = click.option("--chain", metavar="NAME", help="Needed when several chains have the entry point.")


def _mapping(text: str) -> dict[str, Any]:
    try:
        value = json.loads(text.removeprefix("\ufeff"))
    except (ValueError, RecursionError) as error:
        raise click.BadParameter(f"this is not JSON: {error}") from None
    if not isinstance(value, dict):
        raise click.BadParameter('write a JSON object, such as {"key": "value"}')
    return value


def _input(_context: object, _option: object, text: str) -> dict[str, Any]:
    return _mapping(sys.stdin.read() if text == "-" else text)


def _replies(_context: object, _option: object, given: tuple[str, ...]) -> dict[str, list[dict[str, Any]]]:
    replies: dict[str, list[dict[str, Any]]] = {}
    for name, _, text in (each.partition("=") for each in given):
        replies.setdefault(name, []).append(_mapping(text))
    return replies


def _at_the_terminal(name: str, given: Mapping[str, Any]) -> Mapping[str, Any] | None:
    if not sys.stdin.isatty():
        return None
    say(f"{name} is asked: {json.dumps(given, ensure_ascii=False)}")
    reply: Mapping[str, Any] = click.prompt("Reply, as a JSON object", value_proc=_mapping, err=True)
    return reply


@click.command()
@click.argument("entry_point")
@click.argument("given", metavar="INPUT", default="{}", callback=_input)
@_chain
@click.option("--reply", "replies", multiple=True, metavar="AGENT=JSON", callback=_replies, help="A person's reply.")
@click.option("--record/--no-record", default=True, show_default=True, help="Keep the run, for `draft`.")
@click.option("--timeout", type=options.POSITIVE, default=600, show_default=True, metavar="SECONDS")
@options.together(options.max_cost, json_option)
def live(entry_point: str, given: dict[str, Any], as_json: bool, **values: Any) -> None:
    """Run a chain for real on an INPUT in JSON, or - for standard input."""
    from agent_eval.api.chains import run_chain
    from agent_eval.api.options import Observer

    run = run_chain(entry_point, given, person=_at_the_terminal, observer=Observer(say), **values)
    if as_json:
        show_json({"session_id": run.session_id, "problem": run.problem, "calls": run.trace.calls})
    else:
        show("\n".join(step.message for step in run.trace.transcript().steps[1:]))
    for line in filter(None, (run.problem, run.session_id and f"Recorded as {run.session_id}")):
        say(line)
    click.get_current_context().exit(run.exit_code)


@click.command()
@click.argument("entry_point", required=False)
@click.option("--session", metavar="ID", help="Draft from this recording.")
@click.option("--newest", is_flag=True, help="Draft from the newest usable recording.")
@click.option("--save", metavar="NAME", help="Write the draft to scenarios/NAME.yaml.")
@click.option("--limit", type=click.IntRange(1, 50), default=10, show_default=True, help="How many to list.")
@click.option("--recordings", type=click.Path(path_type=Path), help="Their folder. By default results/recordings.")
@click.option("--tighten", "runs", multiple=True, metavar="RUN", help="Suggest tighter expectations from these runs.")
@options.together(_chain, json_option)
def draft(entry_point: str | None, session: str | None, newest: bool, save: str | None, **values: Any) -> None:
    """List the usable recordings of live runs, or turn one into a scenario."""
    from agent_eval.api.drafts import Drafts
    from agent_eval.spec.document import shown

    if bool(session) + bool(values["runs"]) + bool(newest or entry_point) > 1 or (save and values["runs"]):
        raise click.UsageError("--session and --tighten go with no entry point, and with no other way of choosing")
    if values["runs"]:
        _suggest(values["runs"], values["as_json"])
        return
    drafts = Drafts(recordings=values["recordings"], chain=values["chain"])
    if not (session or newest or save):
        _list(drafts, entry_point, values["limit"], values["as_json"])
        return
    chosen = drafts.of(session) if session else drafts.newest(entry_point)
    if save:
        show(f"Saved {shown(drafts.save(chosen, save))}")
    elif values["as_json"]:
        show_json(chosen.scenario)
    else:
        show(chosen.text.rstrip("\n"))
        say("Nothing was saved. To keep it, add --save NAME.")


def _list(drafts: Any, entry_point: str | None, limit: int, as_json: bool) -> None:
    found = drafts.usable(entry_point, limit)
    if as_json:
        show_json([{key: value for key, value in vars(each).items() if key != "scenario"} for each in found])
    for each in () if as_json else found:
        show(f"{each.session_id}  {each.entry_point}  {each.input_preview}")
    for reason in drafts.passed_over[:3]:
        say(reason)
    say("To see a draft, add --newest or --session ID." if found else "No usable run. `agent-eval live` records one.")


def _suggest(runs: tuple[str, ...], as_json: bool) -> None:
    from agent_eval.api.drafts import tighten

    found = tighten(runs)
    if as_json:
        show_json(found)
    for each in () if as_json else found:
        change = " -> ".join(json.dumps(value, ensure_ascii=False) for value in (each.now, each.suggested))
        show(f"{each.scenario}: {each.agent}.{each.key}: {change} (held in all {each.runs} passed trials)")
    if not found:
        say("These trials support nothing tighter.")


@click.command()
@click.argument("file", type=click.Path(path_type=Path))
@options.together(options.selection, options.jobs, options.out, options.max_cost)
@click.option("--seed", type=int, help="Decides the order of trials in both runs.")
def explore(file: Path, **values: Any) -> None:
    """Try an experiment's treatments as variants of a chain, and confirm the best on fresh trials."""
    from agent_eval.api import exploring
    from agent_eval.api.options import Options
    from agent_eval.api.running import load_experiment

    with watching() as observer:
        experiment = load_experiment(file, options.take_selection(values), observer)
        found = exploring.explore(experiment, Options(**values), observer)
    finish_exploration(found)


@click.command()
@click.argument("name", metavar="RUN")
def apply(name: str) -> None:
    """Write the variant that `explore` confirmed into the chain's file."""
    from agent_eval.api import exploring
    from agent_eval.spec.document import shown

    for path in exploring.apply(name):
        show(f"Changed {shown(path)}")
