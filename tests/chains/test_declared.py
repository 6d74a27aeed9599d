"""Chains that are declared in YAML, from their files to their records."""

import itertools
import json
import shutil
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
import yaml

from agent_eval.api.checking import check
from agent_eval.api.options import Observer, Options
from agent_eval.api.regrading import regrade
from agent_eval.api.running import load_experiment, resume, run_experiment
from agent_eval.core.errors import InputError
from agent_eval.kinds.chain.breakdown import breakdown_of
from agent_eval.runner.manifest import describe
from agent_eval.spec.design import Selection
from tests.support.chains import chain, run, scenario, shop, trial
from tests.support.project import REPOSITORY
from tests.support.scripted_model import Say, ScriptedModel


def test_a_healthy_run_has_a_row_for_each_agent(project):
    shop(project)
    record, rows = trial()
    assert (record.status, record.score) == ("passed", 1)
    assert [(name, row.score, row.calls) for name, row in rows.items()] == [
        ("splitter", 100, 1),
        ("totaller", 100, 1),
        ("archiver", 100, 1),
    ]
    assert json.loads(rows["splitter"].reply) == json.loads(rows["totaller"].input) == {"status": "split", "count": 2}
    assert [c.name for c in record.grade.capabilities][:2] == ["splitter schema", "splitter.count"]


def test_a_sound_schema_with_half_its_values_scores_75(project):
    shop(project, input={"text": ""}, expected_outcomes={"splitter": {"status": "split", "count": "~gte:1"}})
    record, rows = trial()
    assert (record.status, record.score, rows["splitter"].score, rows["totaller"].score) == ("failed", 0.75, 75, None)
    breakdown = breakdown_of(record)
    assert [each.key for each in breakdown.matched("splitter")] == ["status"]
    assert [(each.key, each.expected, each.actual) for each in breakdown.missed("splitter")] == [
        ("count", "~gte:1", "0")
    ]


def test_schema_issues(project):
    shop(project, chain(totaller={"yields": {"status": "number", "cents": "number", "vat": "any", "x": "list"}}))
    record, rows = trial()
    assert rows["totaller"].score == 62.5
    issues = [(issue.key, issue.problem, issue.found) for issue in breakdown_of(record).issues("totaller")]
    assert issues == [("status", "type", "string"), ("vat", "missing", None), ("x", "missing", None)]


LAST = {"splitter": {"count": 2}, "archiver": {"status": "done"}}


@pytest.mark.parametrize(
    ("function", "ending", "score", "absence", "words"),
    [
        ("fail", "raised", 1 / 3, "upstream_error", "KeyError: 'price'"),
        ("die", "crashed", 1 / 3, "upstream_error", "exited with code 7"),
        ("chat", "finished", 1 / 3, "upstream_error", "not a mapping"),
        ("hang", "timeout", 0.3, "deadline", "totaller still running"),
    ],
)
def test_a_fault_keeps_earlier_steps_and_explains_later_ones(project, function, ending, score, absence, words):
    shop(project, chain(totaller={"run": f"steps:{function}"}), expected_outcomes=LAST, timeout=0.5)
    record, rows = trial()
    assert (record.attempt.ending, record.score) == (ending, pytest.approx(score))
    assert [row.score for row in rows.values()] == [100, 0, 0]
    last = rows["archiver"]
    assert (last.took_part, last.absence, last.upstream) == (False, absence, "totaller")
    assert words in last.why


def test_an_error_caps_the_score_and_other_branches_go_on(project):
    shop(project, chain(splitter={"can_call": ["broken", "totaller"]}, broken={"run": "steps:fail"}))
    record, rows = trial()
    assert (record.score, rows["archiver"].score, breakdown_of(record).capped_by) == (0.5, 100, "error")


def test_the_false_condition_is_named(project):
    routes = {"can_call": [{"agent": "totaller", "condition": "count > 5"}]}
    shop(project, chain(splitter=routes), expected_outcomes=LAST)
    row = trial()[1]["archiver"]
    assert (row.absence, row.upstream) == ("routing", "splitter")
    assert row.why == "splitter calls totaller only if count > 5, and count is 2"


def looping(project, stub):
    review = {"type": "human", "can_call": [{"agent": "totaller", "condition": "again"}]}
    text = chain(totaller={"can_call": ["reviewer"]}, reviewer=review)
    shop(project, text, agent_stubs={"reviewer": stub}, expected_outcomes={"totaller": {"cents": 900}})


def test_stubs_answer_in_order_and_start_again_in_each_trial(project):
    looping(project, [{"again": True, "count": 9}, {"again": False}])
    records = run(selection=Selection(trials=3), jobs=1).run.trials.values()
    assert [record.status for record in records] == ["passed"] * 3
    assert [(row.stubbed, row.score, row.calls) for row in breakdown_of(next(iter(records))).agents[1:]] == [
        (False, 100, 2),
        (True, None, 2),
    ]


@pytest.mark.parametrize(
    ("stub", "reason"), [([{"again": True, "count": 9}], "stub_exhausted"), ({"again": True, "count": 9}, "max_calls")]
)
def test_a_loop_ends(project, stub, reason):
    looping(project, stub)
    record, _ = trial()
    assert (record.status, record.score) == ("failed", 0.5)
    assert reason in record.reason


def test_a_long_reply_is_checked_whole_and_previewed_short(project):
    expected = {"splitter": {"text": "~regex:end$"}}
    shop(
        project,
        chain(splitter={"run": "steps:echo", "yields": None}),
        input={"text": "é" * 5000 + "end"},
        expected_outcomes=expected,
    )
    record, rows = trial()
    assert record.status == "passed"
    assert 2000 < len(rows["splitter"].reply.encode()) <= 2048


@pytest.mark.parametrize(
    ("text", "changes", "message"),
    [
        (chain(totaller={"type": "human", "run": None}), {}, "order.yaml:1: the human agent 'totaller' has no stub"),
        (chain(), {"entry_point": "oder"}, "Did you mean 'order'"),
        (chain(), {"expected_outcomes": {"totaler": {"a": 1}}}, "Did you mean 'totaller'"),
        (chain(), {"expected_outcomes": {"totaller": {"a": "~gre:1"}}}, "order.yaml:6: .*unknown operator"),
        (chain(), {"agent_stubs": {"splitter": {}, "totaller": {}}}, "nothing to score"),
        (chain(splitter={"can_call": ["nobody"]}), {}, r"shop.yaml:\d+: .*no agent 'nobody'"),
        (chain(splitter={"yields": {"count": "nmber"}}), {}, "Did you mean 'number'"),
        (chain(splitter={"run": None}), {}, "has no `run`"),
        (chain(splitter={"run": None, "model": "m", "temperature": 9}), {}, "temperature"),
        (chain(splitter={"run": "steps:absent"}), {}, "steps:absent"),
    ],
)
def test_bad_input_is_refused_before_anything_runs(project, text, changes, message):
    shop(project, text, **changes)
    with pytest.raises(InputError, match=message):
        run()
    assert not (project.root / "results").exists()


def test_scenarios_of_several_chains_each_run_on_their_own(project):
    other = chain(splitter={"settings": {"separator": ";"}})
    shop(project, chain="shop").write(
        {
            "chains/market.yaml": other,
            "chains/stall.yaml": other.replace("order:", "sell:"),
            "scenarios/market.yaml": scenario(chain="market", input={"text": "figs;limes"}),
            "scenarios/deep/stall.yaml": scenario(entry_point="sell", input={"text": "figs;limes"}),
        }
    )
    records = run().run.trials.values()
    assert {(r.scenario, breakdown_of(r).chain, r.status) for r in records} == {
        ("order", "shop", "passed"),
        ("market", "market", "passed"),
        ("stall", "stall", "passed"),
    }


def test_the_scenario_and_the_chain_have_hashes_of_their_own(project):
    def hashes():
        manifest = describe(load_experiment("scenarios"), 0)
        return manifest.scenarios[0].hash, manifest.agents[0].hash

    shop(project)
    seen = [hashes()]
    for files in (
        {"scenarios/order.yaml": scenario(weight=3, tags=["daily"])},
        {"scenarios/order.yaml": scenario(timeout=5)},
        {"chains/shop.yaml": chain(splitter={"can_call": ["totaller"]})},
        {"chains/steps.py": "split = total = echo = dict"},
    ):
        project.write(files)
        seen.append(hashes())
    changed = [(a[0] != b[0], a[1] != b[1]) for a, b in itertools.pairwise(seen)]
    assert changed == [(False, False), (True, False), (False, True), (False, True)]


def test_a_stopped_run_keeps_its_scores_and_resumes_on_the_pinned_code(project):
    shop(project)
    observer = Observer(progress=lambda progress: progress.done and observer.stop.set())
    stopped = run_experiment(load_experiment("scenarios", Selection(trials=6)), Options(jobs=1), observer)
    assert stopped.exit_code == 130
    assert 0 < len(stopped.run.trials) < 6
    shutil.rmtree(project.root / "chains")
    assert [record.status for record in resume(stopped.run).run.trials.values()] == ["passed"] * 6


def test_regrade_applies_new_expectations_to_the_old_replies(project):
    shop(project)
    first = run()
    shop(project, chain(totaller={"run": "steps:fail"}), expected_outcomes={"totaller": {"cents": 5}})
    (record,) = regrade(first.run).run.trials.values()
    assert [(check.actual, check.matched) for check in breakdown_of(record).expectations] == [("200", False)]


def experiment(project, treatments, **more):
    text = yaml.safe_dump({"scenarios": ["order"], "trials": 1, "treatments": treatments} | more)
    project.write({"experiments/try.yaml": text})
    return {record.arm: record for record in run("experiments/try.yaml").run.trials.values()}


def test_treatments_change_settings_routing_and_code(project):
    shop(project).write({"pricing.py": "def free(given): return {'status': 'done', 'cents': 0}"})
    audit = {"splitter": {"can_call": ["totaller", "auditor"]}, "auditor": {"run": "steps:fail"}}
    records = experiment(
        project,
        {
            "settings": {"agents": {"splitter": {"settings": {"separator": ";"}}}},
            "routing": {"agents": audit},
            "code": {"agents": {"totaller": {"run": "pricing:free"}}},
        },
    )
    assert {arm: (record.reason, record.attempt.delivered) for arm, record in records.items()} == {
        "control": ("", None),
        "settings": ("did not pass: splitter.count", True),
        "routing": ("auditor: KeyError: 'price'", True),
        "code": ("did not pass: totaller.cents", True),
    }


@pytest.mark.parametrize(
    ("treatment", "message"),
    [
        ({"agents": {"spliter": {"prompt": "Be brief."}}}, "Did you mean 'splitter'"),
        ({"agents": {"splitter": {"yields": {}}}}, "cannot change what an agent yields"),
        ({"agents": {"splitter": {"can_call": ["boss"]}, "boss": {"type": "human"}}}, "no stub in the arm 'new'"),
        ({"model": "gpt-5"}, "no agent names a model"),
    ],
)
def test_a_treatment_that_cannot_work_is_refused(project, treatment, message):
    shop(project)
    with pytest.raises(InputError, match=message):
        experiment(project, {"new": treatment})


def test_a_model_gets_its_prompt_and_treatments_change_it(project):
    def script(request):
        if request.model == "chatty":
            return Say("It comes to two euros.")
        cents = 200 if "in cents" in request.text else 2
        return Say(f'```json\n{{"status": "done", "cents": {cents}}}\n```')

    with ScriptedModel(script) as model:
        shop(project, chain(totaller={"run": None, "model": "m", "base_url": model.url, "prompt": "Add it up."}))
        cents = {"agents": {"totaller": {"prompt": "Add it up, in cents."}}, "placebo": True}
        records = experiment(project, {"cents": cents, "chatty": {"model": "chatty"}})
    scores = {arm: breakdown_of(record).agents[1].score for arm, record in records.items()}
    assert scores == {"control": 75, "cents": 100, "placebo": 75, "chatty": 0}
    assert (records["chatty"].attempt.model, records["cents"].attempt.usage.input_tokens) == ("chatty", 1000)
    assert all('"cents" (integer)' in each.text and '"count": 2' in each.text for each in model.requests)


def test_a_service_gets_the_input_and_its_credential_is_not_stored(project):
    class Service(BaseHTTPRequestHandler):
        def do_POST(self):
            given = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            self.send_response(200 if self.headers["Authorization"] == "Bearer s3cret-token" else 401)
            self.end_headers()
            self.wfile.write(
                json.dumps(
                    {"status": "done", "cents": given["count"] * 50, "x": self.headers["Authorization"]}
                ).encode()
            )

    with HTTPServer(("127.0.0.1", 0), Service) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        service = {"run": None, "url": f"http://127.0.0.1:{server.server_port}/"}
        shop(project, chain(totaller=service))
        refused = trial()[1]["totaller"]
        shop(project, chain(totaller=service | {"headers": {"Authorization": "Bearer s3cret-token"}}))
        record, rows = trial()
        server.shutdown()
    assert "401" in refused.error
    assert (record.status, rows["totaller"].type) == ("passed", "external")
    assert not [path for path in project.root.glob("results/**/*.*") if b"s3cret" in path.read_bytes()]


def examples(project):
    shutil.copytree(REPOSITORY / "chains", project.root / "chains")
    files = [path for path in (REPOSITORY / "scenarios").glob("*.yaml") if "entry_point:" in path.read_text()]
    project.write({f"scenarios/{path.name}": path.read_bytes() for path in files})


def test_the_examples_pass_check_and_run(project):
    examples(project)
    assert not check().findings
    records = run(selection=Selection(tags=("parcels", "expenses", "known-gap"))).run.trials.values()
    assert len(records) == 5
    assert [record.scenario for record in records if record.status != "passed"] == ["parcel-in-pounds"]


@pytest.mark.model
def test_a_real_model_replies_in_the_shape_of_its_yields(project):
    model = {"model": "local:HuggingFaceTB/SmolLM2-360M-Instruct", "temperature": 0, "max_tokens": 60}
    asked = chain(splitter={"run": None, "yields": {"ok": "boolean"}, "can_call": None, **model})
    shop(project, asked, expected_outcomes=None, timeout=600)
    record, rows = trial()
    assert (record.status, list(json.loads(rows["splitter"].reply))) == ("passed", ["ok"])
    assert record.attempt.usage.output_tokens > 0
