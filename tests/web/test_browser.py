import re
import subprocess

import yaml
from playwright.sync_api import expect

import agent_eval
from agent_eval.core.evidence import DIFF
from tests.support.example_run import transcript, write_example
from tests.support.project import COMMAND
from tests.support.server import until
from tests.support.watched import edit

expect.set_options(timeout=20_000)

COMPLAINT = "scenarios/complaint.yaml"
MARKUP = "\"'><img src=x onerror=alert(1) class=injected>"


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def follow(page, name):
    page.get_by_role("link", name=name, exact=True).first.click()


def add_expectation(agent, key, operator, operand):
    press(agent, "+ Expectation")
    agent.get_by_label("Field", exact=True).last.fill(key)
    agent.get_by_label("Operator").last.select_option(label=operator)
    agent.get_by_label("Expected").last.fill(operand)


def saved(server, page, file):
    press(page, "Save")
    expect(page.get_by_role("status")).to_have_text("Saved.")
    return (server.root / file).read_text()


def test_from_a_verdict_to_a_failing_trials_diff(server, page):
    write_example(server.root / "results/example")
    server.open(page, "/studio/runs")
    expect(page.get_by_role("row").filter(has_text="example")).to_contain_text("guide helps.")
    follow(page, "example")
    expect(page.get_by_role("heading", name="guide helps.")).to_be_visible()
    page.locator(".verdicts a").click()
    page.locator(".failure:target a").first.click()
    expect(page.locator(".trial:target .diff")).to_contain_text("raise ValueError(text)")
    follow(page.locator(".trial:target"), "Open diff.patch")
    expect(page.locator("body")).to_contain_text("diff --git")


def test_author_a_chain_scenario_and_run_it(server, page):
    server.open(page, "/studio/scenarios")
    follow(page, "New chain scenario")
    page.get_by_label("Name").fill("hotel-approved")
    page.get_by_label("Entry point").select_option(label="rate")
    expect(page.locator("[data-keep] header b")).to_have_text(["advisor"])
    page.get_by_label("Entry point").select_option(label="submit_claim")
    expect(page.locator("[data-keep] header b")).to_have_text(["screener", "manager", "payroll", "notifier"])
    given, manager, payroll = (page.get_by_role("group", name=n, exact=True) for n in ("Input", "manager", "payroll"))
    given.get_by_label("euros").fill("412.5")
    given.get_by_label("purpose").fill("Two nights in a hotel")
    expect(manager.get_by_label("Stub")).to_be_checked()
    manager.get_by_label("approved").fill("true")
    manager.get_by_label("euros").fill("380")
    add_expectation(payroll, "status", "is one of", "paid, queued")
    add_expectation(payroll, "cents", "≥", "plenty")
    expect(page.locator("aside .alert")).to_contain_text("plenty")
    payroll.get_by_label("Expected").last.fill("38000")
    notifier = page.get_by_role("group", name="notifier", exact=True)
    notifier.get_by_label("Stub").check()
    expect(notifier.get_by_role("button", name="+ Expectation")).to_be_hidden()
    expect(page.locator("aside pre")).to_contain_text("notifier:")

    assert yaml.safe_load(saved(server, page, "scenarios/hotel-approved.yaml")) == {
        "name": "hotel-approved",
        "chain": "expenses",
        "entry_point": "submit_claim",
        "input": {"euros": 412.5, "purpose": "Two nights in a hotel"},
        "agent_stubs": {"manager": {"approved": True, "euros": 380}, "notifier": {"status": "", "letter": ""}},
        "expected_outcomes": {"payroll": {"status": "~in:[paid, queued]", "cents": "~gte:38000"}},
    }
    follow(page, "Run")
    expect(page.locator(".tiles")).to_contain_text("1trial")
    press(page, "Start")
    expect(page.get_by_role("heading", name="1 of 1 scenario passed.")).to_be_visible()


def test_an_edit_changes_its_own_line_and_no_other(server, page):
    original = (server.root / COMPLAINT).read_text()
    server.open(page, f"/studio/scenarios/edit?file={COMPLAINT}")
    expect(page.locator("aside")).to_contain_text("No unsaved changes")
    page.get_by_role("group", name="advisor", exact=True).get_by_label("Expected").fill("7")
    page.get_by_label("Value").fill("90071992547409933")
    assert saved(server, page, COMPLAINT) == original.replace("~gte:5", "~gte:7").replace("409931", "409933")

    edit(server.project, COMPLAINT, "twice", "three times")
    page.get_by_label("Weight").fill("0.5")
    press(page, "Save")
    expect(page.locator(".toast.alert")).to_contain_text("changed meanwhile")
    assert "weight" not in (server.root / COMPLAINT).read_text()
    expect(page.get_by_label("Weight")).to_have_value("0.5")


def test_a_file_with_wrong_values_opens_and_can_be_put_right(server, page):
    text = "entry_point: ask\ninput: {message: '[sic] Where?', 7: '{', n: .nan}\nagent_stubs: 3\nweight: heavy\n"
    server.project.write(
        {"scenarios/odd.yaml": text, "scenarios/odder.yaml": "{caller: 3, assertions: [3], mocks: [3]}"}
    )
    for name in ("odder", "odd"):
        server.open(page, f"/studio/scenarios/edit?file=scenarios/{name}.yaml")
        expect(page.locator("aside .alert")).to_contain_text(f"scenarios/{name}.yaml:")
    page.get_by_label("Weight").fill("2")
    for _ in range(2):
        page.get_by_label("Remove this field").first.click()
    page.get_by_role("group", name="advisor", exact=True).get_by_label("Stub").check()
    assert yaml.safe_load(saved(server, page, "scenarios/odd.yaml")) == {
        "entry_point": "ask",
        "input": {"message": "[sic] Where?"},
        "agent_stubs": {"advisor": {"priority": 0}},
        "weight": 2,
    }


def test_author_a_conversation_suite_add_a_case_and_promote(server, page):
    server.open(page, "/studio/agents")
    follow(page, "New suite")
    page.get_by_label("Suite name").fill("outages")
    page.get_by_label("Name", exact=True).fill("lookup fails")
    page.get_by_label("Script", exact=True).fill("My account is 482913.")
    page.get_by_label("Nodes", exact=True).fill("outaeg")
    expect(page.locator("aside")).to_contain_text("Did you mean 'outage'?")
    page.get_by_label("Nodes", exact=True).fill("outage")
    press(page, "+ Mock")
    page.get_by_label("Action", exact=True).fill("lookup_account")
    page.get_by_label("Outcome", exact=True).select_option("timeout")
    saved(server, page, "scenarios/outages.yaml")

    page.goto(f"{server.origin}/studio/scenarios")
    follow(page.locator(".source", has_text="outages.yaml"), "Add a case")
    page.get_by_label("Name", exact=True).fill("write-off")
    page.get_by_label("Script", exact=True).fill("Please write off what I owe.")
    page.get_by_label("Nodes", exact=True).fill("decline")
    press(page, "+ Assertion")
    page.locator("select[data-key]").last.select_option("not_said")
    page.get_by_label("Phrases").last.fill("84.20")
    suite = yaml.safe_load(saved(server, page, "scenarios/outages.yaml"))
    assert suite["suite"] == {"name": "outages", "agent": "billing"}
    assert suite["scenarios"][0]["mocks"] == {"lookup_account": {"timeout": True}}
    assert suite["scenarios"][1]["assertions"] == [{"visited": ["decline"]}, {"not_said": ["84.20"]}]

    page.goto(f"{server.origin}/studio/start?path=scenarios/outages.yaml")
    press(page, "Start")
    expect(page.get_by_role("heading", name="2 of 2 scenarios passed.")).to_be_visible()
    page.get_by_role("button", name="Promote billing@").click()
    expect(page.locator(".versions .badge")).to_have_text("live")


def test_a_run_survives_a_reload_and_can_be_cancelled_and_resumed(server, page):
    server.open(page, f"/studio/start?path={server.held()}")
    page.get_by_label("Trials for each").fill("5")
    page.get_by_label("Trials at once").fill("1")
    press(page, "Start")
    expect(page.get_by_role("status")).to_contain_text("2 of 5 trials")
    page.reload()
    expect(page.get_by_role("status")).to_contain_text("2 of 5 trials")
    press(page, "Cancel")
    expect(page.locator(".toolbar .badge")).to_have_text("unfinished")
    assert server.get("/runs/latest")["counts"] == {"passed": 2}
    (server.root / "hold").unlink()
    press(page, "Resume")
    expect(page.get_by_text("1 scenario, 5 trials")).to_be_visible()


def test_a_run_of_the_command_line_can_be_cancelled_and_resumed(server, page):
    command = [*COMMAND, "run", server.held(), "--trials", "4", "--jobs", "1", "--out", "results/shell"]
    with subprocess.Popen(command) as process:
        try:
            until((server.root / "results/shell/run.json").exists)
            server.open(page, "/studio/runs/shell")
            expect(page.get_by_role("status")).to_contain_text("2 of 4 trials")
            press(page, "Cancel")
            assert process.wait(60) == 130
        finally:
            (server.root / "hold").unlink()
    server.post("/runs/shell/cancel", 409)
    press(page, "Resume")
    expect(page.get_by_text("1 scenario, 4 trials")).to_be_visible()


def test_delete_a_scenario_and_restore_it(server, page):
    file, original = "scenarios/noisy.yaml", (server.root / COMPLAINT).read_bytes()
    (path := server.root / file).write_bytes(original)
    page.add_init_script("confirm = () => true")
    server.open(page, f"/studio/health/{server.run(file, mode='health')}")
    page.locator("#breakdown .panel > summary").click()
    follow(page, "Edit the scenario")
    press(page, "Delete")
    expect(page.locator(".card").first).to_contain_text("deleted in the editor")
    assert not path.exists()
    follow(page, "All scenarios")
    page.get_by_text("1 deleted file").click()
    follow(page, file)
    page.get_by_role("button", name="Restore").first.click()
    expect(page.locator(".card").first).to_contain_text("saved in the editor")
    assert path.read_bytes() == original


def test_read_the_trend_and_the_breakdown_and_leave_a_note(server, page):
    first, _ = (server.run(COMPLAINT, mode="health") for _ in range(2))
    edit(server.project, "chains/steps.py", '"priority": 8', '"priority": 3')
    server.open(page, f"/studio/health/{first}")
    follow(page, "Check again")
    press(page, "Start")
    expect(page.locator(".verdicts")).to_contain_text("Health check REGRESSED")
    points = page.locator(".trend a")
    expect(points).to_have_text([re.compile(r": 100\s*$")] * 2 + [re.compile(r": 75\s*$")])
    heights = [point.bounding_box()["y"] for point in points.all()]
    assert heights[0] == heights[1] < heights[2] - 50
    advisor = page.locator("#breakdown .trial[open]")
    expect(advisor).to_contain_text("expected ~gte:5, got 3")
    expect(advisor).to_contain_text('{"priority": 8}')

    note = page.get_by_label("Investigation note")
    expect(note).to_have_value(re.compile("advisor.priority went from 8 to 3"))
    note.fill("Root cause: an edit of steps.py")
    press(page, "Save the note")
    expect(page.locator("#note p")).to_contain_text("an edit of steps.py")
    server.send("PUT", "/health/latest/note", 409, json={"text": "Mine.", "base": "An older note."})
    points.first.click()
    expect(page.locator(".verdicts")).to_contain_text("First health check for this scenario set: 100/100")

    page.goto(f"{server.origin}/studio/schedules")
    page.get_by_label("complaint.yaml").check()
    page.get_by_label("Name", exact=True).fill("nightly")
    press(page, "Add the schedule")
    expect(page.get_by_role("row").filter(has_text="nightly")).to_contain_text("0 6 * * *")
    server.send("DELETE", "/schedules/nightly", 204)


def test_markup_is_text_on_every_page_and_nothing_is_fetched_from_elsewhere(server, page):
    named = {"name": MARKUP, "tags": [MARKUP], "description": MARKUP}
    chain = {"entry_points": {MARKUP: MARKUP}}
    chain["agents"] = {MARKUP: {"run": "steps:greet", "description": MARKUP, "yields": {"said": "string"}}}
    scenario = named | {"entry_point": MARKUP, "input": {"message": MARKUP, MARKUP: MARKUP}}
    scenario["expected_outcomes"] = {MARKUP: {"said": f"~contains:no {MARKUP}", MARKUP: MARKUP}}
    case = named | {"caller": {"script": [f"</textarea>{MARKUP}"]}, "mocks": {MARKUP: {"error": MARKUP}}}
    suite = {"suite": {"name": MARKUP, "agent": "billing"}, "scenarios": [case | {"assertions": [{"said": MARKUP}]}]}
    files = {f"chains/{MARKUP}.yaml": chain, f"scenarios/{MARKUP}.yaml": scenario, f"scenarios/s{MARKUP}.yaml": suite}
    server.project.write({name: yaml.dump(data) for name, data in files.items()})
    _, chain_file, suite_file = files
    job, talk = server.run(chain_file, mode="health"), server.run(suite_file)
    session = agent_eval.run_chain(MARKUP, {"message": MARKUP}).session_id
    server.post("/schedules", 201, name="marked", daily="06:00", paths=[chain_file])
    run = write_example(server.root / "results" / MARKUP, [MARKUP], trials=1, id="marked", name="marked")
    evidence = run.evidence(run.trials[MARKUP, "basic", "control", 1])
    evidence.write(DIFF, f"+++ b/{MARKUP}\n+{MARKUP}\n")
    evidence.write(MARKUP, MARKUP)
    evidence.write_transcript(transcript(MARKUP))

    asked = []
    page.on("request", lambda request: asked.append(request.url))
    page.set_viewport_size({"width": 390, "height": 800})
    server.open(page, "/docs")
    expect(page.get_by_text("/scenarios/from-run/{session_id}")).to_be_visible()
    for path in (
        *("runs", f"runs/{job}", f"runs/{talk}", "runs/marked", f"runs/marked/trials/{MARKUP}/control/1"),
        *(f"runs/{talk}/comparison?baseline={job}", f"runs/no{MARKUP}", f"start?path={chain_file}"),
        *("health", f"health/{job}", "schedules", "sessions?include_trials=true", f"sessions/{session}"),
        *("scenarios", f"scenarios/edit?file={chain_file}", f"scenarios/edit?file={suite_file}&index=0"),
        *(f"scenarios/edit?session={session}", f"scenarios/history?file={suite_file}"),
    ):
        page.goto(f"{server.origin}/studio/{path}")
        page.wait_for_selector("[aria-busy=true]", state="detached")
        assert MARKUP in page.locator("main").text_content(), path
        assert page.locator(".injected").count() == 0, path
        assert page.evaluate("document.documentElement.scrollWidth") <= 390, path
    assert all(url.startswith(server.origin) for url in asked)
    server.send("DELETE", "/schedules/marked", 204)
