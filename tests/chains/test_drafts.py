"""Live runs, the scenarios drafted from them, and tighter expectations."""

import json

import pytest

from agent_eval.api.chains import run_chain
from agent_eval.api.drafts import Drafts, UnknownRun, UnusableRun, tighten
from agent_eval.core.errors import InputError
from agent_eval.spec.design import Selection
from tests.support.chains import chain, run, shop, trial
from tests.support.scripted_model import Say, ScriptedModel

ORDER = {"text": "nuts,bolts"}
ECHO = {"run": "steps:echo", "yields": None, "inputs": None}
WITH_PERSON = chain(totaller={"can_call": ["boss"]}, boss={"type": "human", "can_call": ["archiver"]})


def test_a_draft_loosens_a_model_keeps_code_exact_and_passes(project):
    reply = {"short": "no", "tilde": "~x", "long": "x" * 121, "up": 3, "down": -0.5, "yes": True, "none": None}
    reply |= {"list": [1], "empty": [], "nested": {"a": 1}, "_tokens": 9}
    shop(project, chain(splitter=ECHO | {"type": "llm", "can_call": ["archiver"]}))
    session = run_chain("order", reply).session_id
    draft = Drafts().of(session)
    assert draft.scenario["expected_outcomes"] == {
        "splitter": {"short": "no", "tilde": "~~x", "long": "~truthy", "up": "~gte:0", "down": "~lte:0", "yes": True}
        | {"none": None, "list": "~truthy", "empty": "~falsy", "nested": "~truthy"},
        "archiver": {key: value for key, value in reply.items() if key != "_tokens"} | {"tilde": "~~x"},
    }
    assert (draft.scenario["tags"], draft.scenario["from_run"]["session_id"]) == (["from-run"], session)
    assert [path.name for path in project.root.glob("scenarios/*")] == ["order.yaml"]
    assert trial(Drafts().save(draft))[0].status == "passed"
    with pytest.raises(InputError, match="exists already"):
        Drafts().save(draft, "order")


def test_a_draft_expects_only_what_an_agent_yields(project):
    shop(project, chain(splitter=ECHO | {"yields": {"count": "number"}}))
    run_chain("order", {"count": 2, "request_id": "5f3a"})
    assert Drafts().newest().scenario["expected_outcomes"]["splitter"] == {"count": 2}


def test_replies_of_people_become_stubs(project):
    shop(project, WITH_PERSON)
    run_chain("order", ORDER, person=lambda name, given: {"_by": name})
    draft = Drafts().newest("order")
    assert draft.scenario["agent_stubs"] == {"boss": {"_by": "boss"}}
    assert draft.scenario["from_run"]["ran_without_output"] == ["archiver"]
    assert trial(Drafts().save(draft))[0].status == "passed"


def test_a_person_who_was_never_asked_does_not_stop_the_draft(project):
    shop(project, WITH_PERSON)
    run_chain("order", {"text": ""})
    assert trial(Drafts().save(Drafts().newest()))[0].status == "passed"


def test_only_usable_runs_are_listed_newest_first(project, monkeypatch):
    def live(text=WITH_PERSON, **options):
        shop(project, text)
        return run_chain("order", ORDER, **({"replies": {"boss": {"ok": True}}} | options)).session_id

    usable = [live(), live()]
    unusable = {"waiting on a person: boss": live(replies={}), "it failed": live(WITH_PERSON.replace(":echo", ":fail"))}
    unusable["not a mapping"] = live(WITH_PERSON.replace(":echo", ":chat"))
    with ScriptedModel(lambda _: Say('{"count": 1, "status": "a"}')) as model:
        paid = {"run": None, "model": "gpt-4o", "base_url": model.url}
        unusable["its budget"] = live(chain(splitter=paid, totaller=paid), replies={}, max_cost=1e-6)
    monkeypatch.setenv("AGENT_EVAL_TRIAL", "1")
    unusable["made by a trial"] = live()
    project.write({"results/recordings/damaged.json": "{"})
    assert [draft.session_id for draft in Drafts().usable("order")] == usable[::-1]
    assert [draft.session_id for draft in Drafts().usable("order", 1)] == usable[1:]
    for reason, session in (unusable | {"cannot be read": "damaged"}).items():
        with pytest.raises(UnusableRun, match=reason):
            Drafts().of(session)
    for unknown in (lambda: Drafts().of("../recordings/damaged"), lambda: Drafts().newest("other")):
        with pytest.raises(UnknownRun):
            unknown()


def test_from_a_live_run_to_a_passing_scenario_on_the_command_line(project, cli):
    shop(project, WITH_PERSON)
    assert "waiting on a person" in cli("live", "order", json.dumps(ORDER), code=1).stderr
    assert 'boss (stub): {"ok": 1}' in cli("live", "order", json.dumps(ORDER), "--reply", 'boss={"ok": 1}').stdout
    (listed,) = json.loads(cli("draft", "order", "--json").stdout)
    cli("draft", "--session", listed["session_id"], "--save", "real-order")
    assert trial("scenarios/real-order.yaml")[0].status == "passed"


def test_suggestions_are_tighter_and_hold_for_the_runs_they_came_from(project):
    code = """
        import os

        def vary(given):
            n = int(os.environ["AGENT_EVAL_TRIAL"])
            return {"status": "ok", "mood": "ab"[n % 2], "id": f"T-{n}0", "score": 10 + n % 3, "items": [0] * 4,
                    "text": f"Your refund number {n} is on its way.", "any": "x" * n}
    """
    loose = dict.fromkeys(["status", "mood", "id", "items", "text", "any"], "~truthy") | {"score": "~gte:0"}
    text = chain(splitter={"run": "varied:vary", "yields": None})
    shop(project, text, expected_outcomes={"splitter": loose}).write({"varied.py": code})
    with pytest.raises(InputError, match="3 passed trials"):
        tighten([run().run])
    tighter = {each.key: each.suggested for each in tighten([run(selection=Selection(trials=6)).run])}
    assert tighter == {
        "status": "ok",
        "mood": "~in:[a,b]",
        "id": r"~regex:^T\-\d{2}$",
        "items": "~gte:4",
        "text": "~contains:number",
        "score": "~gte:9",
    }
    shop(project, text, expected_outcomes={"splitter": tighter})
    assert run(selection=Selection(trials=6)).exit_code == 0
