"""Chains in the user's own Python."""

import asyncio
import json
import os
import subprocess
import sys

import pytest

from agent_eval.agents.steps import step
from agent_eval.api.chains import run_chain
from agent_eval.api.checking import check
from agent_eval.api.drafts import Drafts
from agent_eval.core.errors import InputError
from agent_eval.kinds.chain.breakdown import breakdown_of
from agent_eval.spec.design import Selection
from tests.support.chains import run, scenario, trial

CHAIN = "entry_points: {order: {run: 'app:order'}}"
GRAPH = """
    import asyncio, threading
    from typing import TypedDict
    from langgraph.graph import END, START, StateGraph
    from agent_eval import step

    class State(TypedDict, total=False):
        text: str
        count: int
        off_main_thread: bool
        cents: int
        weight: int
        approved: bool
        status: str

    @step(yields={"count": int})
    def splitter(state: State, config):
        main = threading.current_thread() is threading.main_thread()
        return {"count": len(state["text"].split(",")), "off_main_thread": not main}

    @step(type="llm", yields={"cents": "number"})
    async def totaller(state: State):
        await asyncio.sleep(0.01)
        return {"cents": state["count"] * 100}

    @step(yields={"weight": int})
    def weigher(state: State):
        return {"weight": state["count"] * 5}

    @step(type="human", yields={"approved": bool})
    def boss(state: State):
        return {"approved": input() == "yes"}

    @step(name="shipper", yields={"status": str})
    async def ship(state: State):
        return {"status": "shipped"}

    builder = StateGraph(State)
    for node in (splitter, totaller, weigher, boss, ship):
        builder.add_node(node)
    builder.add_edge(START, "splitter").add_edge("splitter", "totaller").add_edge("splitter", "weigher")
    builder.add_edge(["totaller", "weigher"], "boss")
    builder.add_conditional_edges("boss", lambda state: "ship" if state["approved"] else END)
    graph = builder.compile()

    @step(entry_point="order")
    async def order(request: dict):
        return await graph.ainvoke(request)

    if __name__ == "__main__":
        print(asyncio.run(order({"text": "nuts,bolts,glue"}))["status"])
"""
PLAIN = """
    import threading, time
    from agent_eval import step

    @step(yields={"count": int})
    def splitter(state, separator=","):
        state["count"] = len(state["text"].split(separator))
        return state

    class Till:
        @step(yields={"status": str, "cents": int})
        def totaller(self, count, trouble):
            time.sleep(600 if trouble == "hang" else 0)
            return {"status": "done", "cents": count * 100 // (trouble != "raise")}

    @step
    def archiver(state):
        state.clear()

    def doubled(state):
        return {"count": splitter(state)["count"] * 2}

    def order(text, trouble=None):
        state = splitter({"text": text})
        thread = threading.Thread(target=Till().totaller, args=(state["count"], trouble))
        thread.start()
        thread.join()
        archiver(state)
"""


def test_a_langgraph_graph_is_checked_recorded_and_drafted(project):
    expected = {"splitter": {"off_main_thread": True}, "totaller": {"cents": 200}, "shipper": {"status": "shipped"}}
    project.write(
        {
            "app.py": GRAPH,
            "chains/graph.yaml": CHAIN,
            "scenarios/yes.yaml": scenario(expected_outcomes=expected, agent_stubs={"boss": {"approved": True}}),
            "scenarios/no.yaml": scenario(expected_outcomes=expected, agent_stubs={"boss": {"approved": False}}),
        }
    )
    environment = {**os.environ, "AGENT_EVAL_RECORD": "results/recordings"}
    live = subprocess.run([sys.executable, "app.py"], input=b"yes", env=environment, capture_output=True, check=True)
    assert live.stdout == b"shipped\n"
    draft = Drafts().newest("order")
    assert draft.scenario["agent_stubs"] == {"boss": {"approved": True}}
    assert draft.scenario["expected_outcomes"]["totaller"] == {"cents": "~gte:0"}
    Drafts().save(draft, "drafted")
    records = {record.scenario: record for record in run(jobs=1).run.trials.values()}
    assert {name: record.score for name, record in records.items()} == {"yes": 1, "no": 0.75, "drafted": 1}
    rows = {row.agent: row for row in breakdown_of(records["no"]).agents}
    assert (rows["boss"].stubbed, rows["weigher"].score, rows["shipper"].absence) == (True, 100, "not_called")


def plain(project, code=PLAIN, **changes):
    project.write({"app.py": code, "chains/own.yaml": CHAIN, "scenarios/order.yaml": scenario(**changes)})


def test_methods_plain_threads_and_mutated_state_are_recorded_as_they_were(project):
    plain(project)
    record, rows = trial()
    assert record.status == "passed"
    assert [json.loads(rows[name].input) for name in ("splitter", "totaller")] == [
        {"text": "nuts,bolts"},
        {"count": 2, "trouble": None},
    ]


@pytest.mark.parametrize(("trouble", "score", "absence"), [("hang", 0.3, "deadline"), ("raise", 0.5, None)])
def test_steps_that_ended_are_kept(project, trouble, score, absence):
    plain(project, input={"text": "nuts,bolts", "trouble": trouble}, timeout=0.5)
    record, rows = trial()
    assert (record.score, rows["splitter"].score, rows["totaller"].score) == (score, 100, 0)
    assert rows["archiver"].absence == absence


def test_python_types_declare_what_a_step_yields(project):
    code = """
        from typing import Literal, Optional, TypedDict
        from agent_eval import step

        Box = TypedDict("Box", {})

        @step(yields={"size": Literal["S", "M"], "a": int | None, "b": Optional[str], "c": list[str], "box": Box})
        def order(given):
            return {"size": "XL", "a": None, "b": "x", "c": [], "box": {}}
    """
    plain(project, code, expected_outcomes={"order": {"b": "x"}})
    assert [each.message for each in trial()[0].grade.capabilities if each.message] == ["size is 'XL', not one of S, M"]


def test_a_list_of_stubs_starts_again_in_each_trial(project):
    plain(project, agent_stubs={"splitter": [{"count": 7}]}, expected_outcomes={"totaller": {"cents": 700}})
    assert [record.score for record in run(selection=Selection(trials=3), jobs=1).run.trials.values()] == [1] * 3


def test_treatments_give_a_step_settings_or_replace_it(project):
    plain(project)
    project.write(
        {
            "experiments/try.yaml": """
                scenarios: order
                trials: 1
                treatments:
                  settings: {agents: {splitter: {settings: {separator: ";"}}}}
                  code: {agents: {splitter: {run: "app:doubled"}}}
            """
        }
    )
    records = run("experiments/try.yaml").run.trials.values()
    counts = {record.arm: breakdown_of(record).expectations[0].actual for record in records}
    assert counts == {"control": "2", "settings": "1", "code": "4"}


@pytest.mark.parametrize(
    ("code", "changes", "message"),
    [
        (PLAIN.replace("@step\n", "@step(type='human')\n"), {}, "human agent 'archiver' has no stub"),
        (PLAIN, {"agent_stubs": {"archivr": {}}}, "Did you mean 'archiver'"),
        (PLAIN.replace('"count": int', '"count": "nmber"'), {}, "step 'splitter': unknown type"),
    ],
    ids=["human", "name", "type"],
)
def test_what_decorators_declare_is_checked(project, code, changes, message):
    plain(project, code, **changes)
    with pytest.raises(InputError, match=message):
        check()


TYPED = """
    from __future__ import annotations
    from dataclasses import dataclass
    from agent_eval import step

    @dataclass
    class Order:
        text: str

    @dataclass
    class Decision:
        count: int

    @step(type="human")
    def boss(order) -> Decision: ...

    @step
    def totaller(count, price):
        return {"cents": count * price}

    @step(entry_point="order")
    def order(order: Order):
        totaller(boss(order).count if "," in order.text else 1, 100)
        while order.text == "forever":
            totaller(1, 1)
"""


def test_typed_code_gets_its_own_types_and_settings_replace_positional_arguments(project):
    plain(project, TYPED, agent_stubs={"boss": {"count": 3}}, expected_outcomes={"totaller": {"cents": 21}})
    project.write({"chains/own.yaml": CHAIN + "\nagents: {totaller: {settings: {price: 7}}}"})
    assert trial()[0].status == "passed"
    project.write({"chains/own.yaml": CHAIN + "\nagents: {totaller: {settings: {prize: 7}}}"})
    with pytest.raises(InputError, match="totaller has no parameter 'prize'"):
        run()


def test_a_draft_stubs_a_person_whom_the_run_did_not_ask(project):
    plain(project, TYPED)
    run_chain("order", {"text": "nuts"})
    assert trial(Drafts().save(Drafts().newest()))[0].status == "passed"


def test_an_endless_loop_is_cut_short(project, monkeypatch):
    monkeypatch.setattr("agent_eval.kinds.chain.running.MOST_STEPS", 50)
    plain(
        project,
        TYPED,
        input={"text": "forever"},
        agent_stubs={"boss": []},
        expected_outcomes={"totaller": {"cents": 1}},
    )
    record, rows = trial()
    assert (record.attempt.ending, record.score, rows["totaller"].calls) == ("limit", 0.5, 50)


def test_the_decorator_loads_only_the_standard_library():
    code = "import sys; old = set(sys.modules); from agent_eval import step; print(*set(sys.modules) - old)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert {name.partition(".")[0] for name in loaded} - sys.stdlib_module_names == {"agent_eval"}


@step
async def _double(given):
    await asyncio.sleep(0)
    return {"n": given["n"] * 2}


@step(entry_point="twice")
async def _twice(given):
    return await _double(await _double(given))


def test_live_runs_are_recorded_apart_and_only_when_asked(project, monkeypatch):
    async def both():
        return await asyncio.gather(_twice({"n": 1}), _twice({"n": 10}))

    assert asyncio.run(both()) == [{"n": 4}, {"n": 40}]
    assert not list(project.root.iterdir())
    monkeypatch.setenv("AGENT_EVAL_RECORD", "kept")
    asyncio.run(both())
    traces = [json.loads(path.read_bytes())["trace"] for path in project.root.glob("kept/*")]
    assert sorted([call["output"]["n"] for call in trace["calls"]] for trace in traces) == [[2, 4], [20, 40]]


def test_recording_never_breaks_the_program(project, monkeypatch, caplog):
    project.write({"taken": "a file"})
    monkeypatch.setenv("AGENT_EVAL_RECORD", "taken")
    given = {"n": 1}
    given["cycle"] = given
    assert asyncio.run(_twice(given)) == {"n": 4}
    assert "was not recorded" in caplog.text
