import signal
import socket

import pytest

from tests.support.example_run import write_example
from tests.support.server import lay_out, serving, until

SECRET = "the-secret-outside"


def test_every_address_needs_the_token(server):
    operations = [
        (method, path) for path, methods in server.get("/openapi.json")["paths"].items() for method in methods
    ]
    pages = [("get", path) for path in ("/", "/docs", "/openapi.json", "/studio/runs", "/static/studio.js")]
    for method, path in operations + pages:
        server.send(method, path, 401, token=False)
    server.send("GET", "/runs", 401, token=False, headers={"Authorization": "Bearer é"})
    server.send("GET", f"/runs?token={server.token}", 401, token=False)
    assert server.root.name not in server.send("GET", "/", 401, token=False, headers={"Accept": "text/html"}).text


def test_the_printed_address_sets_a_cookie_that_other_sites_cannot_use(server):
    assert server.origin.startswith("http://127.0.0.1:")
    welcome = server.send("GET", f"/?token={server.token}", 303, token=False)
    cookie, *attributes = welcome.headers["set-cookie"].split("; ")
    assert {"HttpOnly", "SameSite=strict"} <= set(attributes)
    server.send("GET", "/runs", token=False, headers={"Cookie": cookie})
    order = {"paths": ["scenarios/complaint.yaml"]}
    for origin, status in ((server.origin, 200), ("http://127.0.0.1:1", 403), ("null", 403), (None, 401)):
        server.send("POST", "/runs/estimate", status, False, {"Cookie": cookie, "Origin": origin}, json=order)


@pytest.mark.parametrize("host", ["rebound.example", "localhost.rebound.example:80", "rebound.example:localhost"])
def test_another_host_is_refused_even_with_the_token(server, host):
    server.send("GET", "/runs", 421, headers={"Host": host})
    server.send("GET", "/runs", headers={"Host": "localhost:9000"})


def test_pages_run_only_their_own_scripts(server):
    policy = server.send("GET", "/studio/runs").headers["content-security-policy"]
    scripts = next(part for part in policy.split("; ") if part.startswith("script-src"))
    assert "unsafe" not in scripts
    assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy


def test_large_and_deep_requests_are_refused(server):
    json = {"Content-Type": "application/json"}
    assert "2 MB" in server.send("POST", "/runs", 413, headers=json, data=" " * (3 << 20)).text
    server.send("POST", "/runs", 411, headers=json, data=iter([b"{}"]))
    for depth, status in ((400, 422), (100_000, 400)):
        body = '{"scenario": {"name": "deep", "entry_point": "ask", "input": %s}}' % ("[" * depth + "]" * depth)
        server.send("POST", "/scenarios/check", status, headers=json, data=body)


def test_no_path_or_link_leads_out_of_the_project_or_to_its_hidden_files(server, tmp_path):
    text = f"entry_point: ask\ninput: {{message: {SECRET}}}\n"
    outside = tmp_path / "outside.yaml"
    outside.write_text(text)
    server.project.write({".env": text, ".git/x.yaml": text, "scenarios/.hidden.yaml": text})
    (server.root / "scenarios/link.yaml").symlink_to(outside)
    (server.root / "scenarios/env.yaml").symlink_to(server.root / ".env")
    (server.root / "scenarios/away").symlink_to(tmp_path)
    hidden = [".env", ".git/x.yaml", "scenarios/.hidden.yaml", "scenarios/env.yaml"]
    for file in [*hidden, str(outside), f"../../..{outside}", "scenarios/link.yaml", "scenarios/away/outside.yaml"]:
        server.get("/scenarios/source", 404, file=file)
        server.get("/scenarios/history", 404, file=file)
        server.post("/runs", 404, paths=[file])
        server.post("/schedules", 404, name="out", daily="06:00", paths=[file])
    scenario = {"entry_point": "ask", "input": {"message": "Where is my refund?"}}
    for file in ("scenarios/away/new.yaml", "../new.yaml", "chains/new.yaml", "scenarios/new.py"):
        server.send("PUT", "/scenarios/source", 404, json={"file": file, "scenario": scenario})
    server.post("/scenarios/check", 404, scenario=scenario | {"name": "out", "chain": str(outside)})
    server.post("/runs", 404, paths=["scenarios/billing.yaml"], agent="subprocess.run")
    assert list(tmp_path.iterdir()) == [outside]
    assert "link.yaml" not in server.send("GET", "/scenarios").text


def test_a_run_serves_its_evidence_as_text_and_nothing_else(server, tmp_path):
    run = write_example(server.root / "results/shared", trials=1)
    evidence = run.evidence(run.trials["parse-port", "basic", "control", 1])
    evidence.write("page.html", "<script>alert(1)</script>")
    (tmp_path / "secret").write_text(SECRET)
    (evidence.folder / "leak.txt").symlink_to(tmp_path / "secret")
    trial = "/runs/shared/evidence/parse-port/control/1"
    served = server.send("GET", f"{trial}/page.html")
    assert served.headers["content-type"].startswith("text/plain")
    assert served.headers["x-content-type-options"] == "nosniff"
    assert "sandbox" in served.headers["content-security-policy"]
    for path in (f"{trial}/leak.txt", f"{trial}/..%2F..%2Frun.json", "/runs/shared/files/run.json", "/runs/%2E%2E"):
        server.send("GET", path, 404)
    assert SECRET not in server.send("GET", "/studio/runs/shared").text

    write_example(tmp_path / "other", trials=1, id="elsewhere")
    (server.root / "results/linked").symlink_to(tmp_path / "other")
    (run.folder / "trials.csv").symlink_to(tmp_path / "secret")
    for path in ("/runs/linked", "/runs/elsewhere", "/runs/shared/files/trials.csv"):
        server.get(path, 404)


def test_a_note_that_is_a_link_is_not_shown(server, tmp_path):
    job = server.run("scenarios/complaint.yaml", mode="health")
    (tmp_path / "secret").write_text(SECRET)
    (server.root / "results" / job / "note.txt").symlink_to(tmp_path / "secret")
    server.get(f"/health/{job}/note", 404)
    server.send("PUT", f"/health/{job}/note", 404, json={"text": "mine"})
    server.send("GET", "/studio/health")


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_stopping_the_server_leaves_its_runs_resumable(project, cli, number):
    token = "a-token-of-my-own-choosing"
    with serving(lay_out(project.root), AGENT_EVAL_TOKEN=token) as server:
        assert server.token == token
        launch = server.post("/runs", 202, paths=[server.held()], trials=4, jobs=1)
        until(lambda: server.get(f"/launches/{launch['id']}")["done"] == 2)
        run = server.get("/runs/latest")["run"]["folder"]
        assert server.stop(number) == 0
    assert f"agent-eval resume {run}" in (project.root.parent / "server.log").read_text()
    assert [row["status"] for row in project.table(run=f"results/{run}")] == ["passed"] * 2
    (project.root / "hold").unlink()
    cli("resume", run)
    assert [row["status"] for row in project.table(run=f"results/{run}")] == ["passed"] * 4
    assert token not in (project.root / "results" / run / "trials.jsonl").read_text()


def test_it_says_why_it_cannot_start(project, cli):
    assert "there is no project" in cli("serve", code=2).stderr
    lay_out(project.root)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "Choose another --port" in cli("serve", "--port", taken.getsockname()[1], code=2).stderr
