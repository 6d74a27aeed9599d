import os
import subprocess

import jsonschema
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

import agent_eval
from agent_eval.api.authoring import merged
from tests.support.example_run import write_example
from tests.support.runs import make_manifest, make_record, write_run
from tests.support.server import lay_out, serving, until
from tests.support.watched import edit

COMPLAINT = "scenarios/complaint.yaml"
BILLING = "scenarios/billing.yaml"


def opened(server, file, **query):
    source = server.get("/scenarios/source", file=file, **query)
    return {key: source[key] for key in ("file", "index", "revision", "scenario")}


def save(server, change, status=200):
    return server.send("PUT", "/scenarios/source", status, json=change).json()


def test_publish_estimate_run_inspect_compare_and_promote(server):
    good = "billing@" + server.post("/agents/billing/publish")["version"]
    before = server.get("/runs")["total"]
    assert server.post("/runs/estimate", paths=[BILLING], agent=good, trials=3)["trials"] == 21
    assert server.get("/runs")["total"] == before

    edit(server.project, "agents/billing.yaml", "billing:Billing", "billing:Hasty")
    passed, failed = server.run(BILLING, agent=good), server.run(BILLING)
    assert {each["status"] for each in server.get(f"/runs/{passed}/results")["scenarios"]} == {"passed"}
    (listed,) = server.get(f"/runs/{failed}/trials", scenario="wrong_person")
    trial = server.get(f"/runs/{failed}/trials/{listed['id']}")
    assert trial["status"] == "failed" and trial["files"]["transcript.json"]["steps"]
    changes = server.get(f"/runs/{failed}/comparison", baseline=passed)
    assert changes["agent_changed"] and not changes["suite_changed"]
    assert "wrong_person" in server.send("GET", f"/runs/{failed}/files/trials.csv").text

    (hasty,) = server.get(f"/runs/{failed}")["run"]["versions"]
    assert "not promoted" in server.post(f"/agents/{hasty}/promote", 409, run=failed)["cause"]
    assert server.post(f"/agents/{good}/promote", run=passed)["live"]


def test_bad_orders_are_refused_with_their_place_and_start_nothing(server):
    edit(server.project, COMPLAINT, "timeout:", "timeuot:")
    before = server.get("/launches")
    problem = server.post("/runs", 422, paths=[COMPLAINT])
    assert problem["place"] == f"{COMPLAINT}:6" and "Did you mean 'timeout'" in problem["remedy"]
    assert server.post("/runs", 422, paths=[BILLING], trials=0)["cause"].startswith("trials")
    assert server.get("/launches") == before


def test_runs_of_the_command_line_show_up_and_a_damaged_one_hides_no_other(server, cli):
    cli("run", COMPLAINT, "--out", "results/from the shell")
    assert server.get("/runs")["runs"][0]["run"]["folder"] == "from the shell"
    for number in range(35):
        write_run(server.root / f"results/old-{number}", make_manifest(id=f"old-{number}"), [make_record()])
    (server.root / "results/old-1/trials.jsonl").write_text("damaged\n")
    (server.root / "results/old-2/run.json").write_text("damaged\n")
    pages = [server.get("/runs", search="OLD-", page=page) for page in (1, 2)]
    assert [len(page["runs"]) for page in pages] == [30, 4]
    assert server.get("/runs/old-1")["state"] == "damaged"


def test_drafts_come_only_from_live_runs_that_went_well(server):
    server.get("/scenarios/from-run", 404, entry_point="submit_claim")
    claim, replies = {"euros": 900, "purpose": "A hotel in Oslo"}, {"manager": {"approved": True, "euros": 800}}
    good = agent_eval.run_chain("submit_claim", claim, replies=replies).session_id
    stalled = agent_eval.run_chain("submit_claim", claim).session_id
    (listed,) = server.get("/scenarios/from-runs", entry_point="submit_claim")
    assert listed.keys() == {"session_id", "at", "input_preview"} and listed["session_id"] == good
    server.get("/scenarios/from-runs", 422, limit=51)
    draft = server.get(f"/scenarios/from-run/{good}")
    assert draft == server.get("/scenarios/from-run", entry_point="submit_claim")
    assert draft["agent_stubs"] == replies and draft["tags"] == ["from-run"]
    assert "waiting on a person" in server.get(f"/scenarios/from-run/{stalled}", 409)["cause"]
    server.get("/scenarios/from-run/unknown", 404)

    run = server.run(save(server, {"scenario": draft})["file"])
    assert server.get(f"/runs/{run}")["counts"] == {"passed": 1}
    assert [each["session_id"] for each in server.get("/sessions")] == [stalled, good]
    assert server.get("/sessions", include_trials=True)[0]["run"] == run


def test_an_entry_point_shows_only_the_agents_that_it_reaches(server):
    journey = server.get("/chains/desk/entry-points/rate")
    assert [agent["name"] for agent in journey["agents"]] == ["advisor"]
    assert journey["seeded_input"] == {"mood": ""}


def test_a_save_never_overwrites_a_change_made_meanwhile(server):
    change = opened(server, COMPLAINT)
    change["scenario"]["weight"] = 0.5
    edit(server.project, COMPLAINT, "~gte:5", "~gte:6")
    theirs = (server.root / COMPLAINT).read_text()
    assert "changed meanwhile" in save(server, change, 409)["cause"]
    assert "exists already" in save(server, {"scenario": change["scenario"] | {"name": "complaint"}}, 409)["cause"]
    invalid = opened(server, COMPLAINT)
    invalid["scenario"]["expected_outcomes"]["advisor"]["priority"] = "~gte:many"
    save(server, invalid, 422)
    assert (server.root / COMPLAINT).read_text() == theirs


def test_a_file_saved_on_windows_stays_so(server):
    path = server.root / COMPLAINT
    original = b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n").replace(b"billing", "café".encode())
    path.write_bytes(original)
    change = opened(server, COMPLAINT)
    change["scenario"]["expected_outcomes"]["advisor"]["priority"] = "~gte:7"
    save(server, change)
    assert path.read_bytes() == original.replace(b"~gte:5", b"~gte:7")


def test_editing_one_case_leaves_the_cases_that_shared_its_mocks_alone(server):
    for index in (1, 0):
        before = yaml.safe_load((server.root / BILLING).read_text())
        change = opened(server, BILLING, index=index)
        change["scenario"]["mocks"]["lookup_account"]["response"]["balance"] = f"£{index}"
        save(server, change)
        before["scenarios"][index] = change["scenario"]
        assert yaml.safe_load((server.root / BILLING).read_text()) == before


def test_a_case_is_checked_against_a_published_version(server):
    published = "billing@" + server.post("/agents/billing/publish")["version"]
    edit(server.project, "agents/billing.yaml", "nodes: [", "nodes: [greet, ")
    change = opened(server, BILLING, index=3)
    change["scenario"]["assertions"].append({"visited": "greet"})
    assert server.post("/scenarios/check", **change)["findings"] == []
    (finding,) = server.post("/scenarios/check", **change, against=published)["findings"]
    assert finding["rule"] == "unknown-node"


def test_history_has_commits_saves_and_outside_changes_and_any_can_be_restored(server):
    file, git = "scenarios/kept.yaml", ["git", "-c", "user.name=tester", "-c", "user.email=tester@example.com"]
    committed = (server.root / COMPLAINT).read_text()
    (server.root / file).write_text(committed)
    for arguments in (["init"], ["add", file], ["commit", "-m", "Add a scenario"]):
        subprocess.run([*git, *arguments], check=True, capture_output=True)
    edit(server.project, file, "~gte:5", "~gte:6")
    change = opened(server, file)
    change["scenario"]["weight"] = 2
    revision = save(server, change)["revision"]
    saved, outside, commit = server.get("/scenarios/history", file=file)
    assert "+weight: 2" in saved["diff"] and "~gte:6" in outside["diff"] and "Add a scenario" in commit["how"]
    server.post("/scenarios/restore", 409, file=file, revision=change["revision"], to=commit["id"])
    server.send("POST", "/scenarios/restore", 204, json={"file": file, "revision": revision, "to": commit["id"]})
    assert (server.root / file).read_text() == committed


def test_a_deleted_case_leaves_its_shared_mocks_behind_and_can_be_restored(server):
    original, source = (server.root / BILLING).read_text(), opened(server, BILLING, index=0)
    del source["scenario"]
    for wrong, status in (({"revision": "stale"}, 409), ({"index": None}, 404), ({"index": 7}, 404)):
        server.send("DELETE", "/scenarios/source", status, params=source | wrong)
    server.send("DELETE", "/scenarios/source", 204, params=source)
    assert yaml.safe_load((server.root / BILLING).read_text())["scenarios"] == yaml.safe_load(original)["scenarios"][1:]
    back = {"revision": opened(server, BILLING, index=0)["revision"], "file": BILLING}
    back["to"] = server.get("/scenarios/history", file=BILLING)[1]["id"]
    server.send("POST", "/scenarios/restore", 204, json=back)
    assert (server.root / BILLING).read_text() == original


def test_a_run_is_cancelled_while_its_agent_is_still_being_imported(server):
    code = "import os, time\nopen('pid', 'w').write(str(os.getpid()))\ntime.sleep(600)\n"
    server.project.write({"slow.py": code})
    launch = server.post("/runs", 202, paths=[BILLING], agent="slow:answer")
    pid = until(lambda: (server.root / "pid").exists() and (server.root / "pid").read_text())
    ended = server.ended(server.post(f"/launches/{launch['id']}/cancel"))
    assert (ended["state"], ended["run"]) == ("cancelled", None)
    with pytest.raises(ProcessLookupError):
        os.kill(int(pid), 0)


def test_every_answer_has_a_type_and_an_experiments_results_fit_theirs(server):
    document = server.get("/openapi.json")
    types = {
        (method, path): body["schema"]
        for path, methods in document["paths"].items()
        for method, operation in methods.items()
        for status, answer in operation["responses"].items()
        for body in (answer.get("content", {}).values() if status < "400" else ())
    }
    assert all(types.values())
    write_example(server.root / "results/typed")
    for path, address in {
        "/runs/{run}/results": "/runs/typed/results",
        "/runs/{run}/comparison": "/runs/typed/comparison?baseline=typed",
        "/runs/{run}/trials/{trial}": "/runs/typed/trials/parse-port/control/1",
    }.items():
        jsonschema.validate(server.get(address), types["get", path] | {"components": document["components"]})


def test_a_confirmed_variant_is_applied_only_when_asked(server):
    server.project.write(
        {
            "chains/better.py": "def advise(given):\n    return {'priority': 9}\n",
            "experiments/better.yaml": """
                scenarios: [complaint]
                treatments: {keener: {agents: {advisor: {run: "better:advise"}}}}
                trials: 8
            """,
        }
    )
    edit(server.project, COMPLAINT, "~gte:5", "~gte:9")
    run = server.run("experiments/better.yaml", mode="explore")
    assert "better:advise" in server.send("GET", f"/studio/runs/{run}").text
    assert "better" not in (server.root / "chains/desk.yaml").read_text()
    assert server.post(f"/runs/{run}/apply") == ["chains/desk.yaml"]
    assert "better:advise" in (server.root / "chains/desk.yaml").read_text()


def test_the_server_fires_a_schedule_that_is_due_and_its_job_can_be_cancelled(project):
    with serving(lay_out(project.root)) as server:
        project.write({"results/.health/schedule-late.json": '{"ended": "2020-01-01T00:00:00Z", "outcome": ""}'})
        schedule = f"{{cron: 0 0 1 1 *, paths: {server.held()}, jobs: 1, selection: {{trials: 3}}}}"
        project.write({"schedules/late.yaml": schedule})
        (launch,) = until(lambda: [each for each in server.get("/launches") if each["done"] == 2])
        assert server.ended(server.post(f"/launches/{launch['id']}/cancel"))["state"] == "cancelled"
        job = until(lambda: server.get("/schedules")[0]["last"]["job"])
        assert server.get(f"/health/{job}")["line"].startswith("Cancelled before completion: partial result kept")


@pytest.mark.parametrize(
    ("saved", "base", "now", "result"),
    [
        ({"a": "x", "unseen": 1}, {"a": ["x"]}, {"a": ["x"], "b": 2}, {"a": "x", "unseen": 1, "b": 2}),
        ({"a": 1, "b": 2}, {"a": 1, "b": 2, "implied": 3}, {"b": 2, "implied": 3}, {"b": 2}),
        ({1: "a"}, {"1": "a"}, {"1": "b"}, {1: "b"}),
        (["x", "y"], [["x"], ["y"]], [["y"]], ["y"]),
    ],
)
def test_only_what_changed_in_the_form_changes(saved, base, now, result):
    assert merged(saved, base, now) == result


values = st.recursive(
    st.integers(0, 2),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from("abc"), inner),
    max_leaves=8,
)


@given(values, values)
def test_a_form_that_shows_everything_gets_what_it_sends(saved, now):
    assert merged(saved, saved, now) == now
    assert merged(saved, now, now) == saved
