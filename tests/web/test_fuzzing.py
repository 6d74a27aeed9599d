"""Schemathesis against our own server. The project has no model or webhook, and no schedule is fired."""

import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import response_schema_conformance

import agent_eval

COMPLAINT = "scenarios/complaint.yaml"


def with_real_names(case, real, chance):
    """Made-up names would get no further than a 404."""
    for part in (case.path_parameters, case.query, case.body):
        for key in part if isinstance(part, dict) else ():
            if key in real and chance.random() < 0.7:
                part[key] = real[key]
    if case.operation.label == "POST /runs" and isinstance(case.body, dict):
        case.body |= {"trials": 1, "jobs": 1}
    return case


def test_no_request_causes_a_server_error_or_an_answer_that_is_not_as_described(server):
    job = server.run(COMPLAINT, mode="health")
    revision = server.get("/scenarios/source", file=COMPLAINT)["revision"]
    real = {
        **dict.fromkeys(("run", "job", "baseline"), job),
        "launch": server.get("/launches")[0]["id"],
        "session_id": agent_eval.run_chain("ask", {"message": "Where is my refund?"}).session_id,
        "file": COMPLAINT,
        "paths": [COMPLAINT],
        "trial": "complaint/control/1",
        "agent": "billing",
        "chain": "desk",
        "entry_point": "ask",
        "daily": "06:00",
        "cron": None,
    }
    schema = schemathesis.openapi.from_dict(server.get("/openapi.json"))
    headers, statuses = {"Authorization": f"Bearer {server.token}"}, set()
    for operation in (result.ok() for result in schema.get_all_operations()):
        cases = st.one_of([operation.as_strategy(generation_mode=mode) for mode in GenerationMode])

        @settings(max_examples=12, phases=[Phase.generate], suppress_health_check=list(HealthCheck))
        @given(cases, st.randoms())
        def send(case, chance):
            response = with_real_names(case, real, chance).call(server.origin, server.session, headers)
            case.validate_response(response, checks=[not_a_server_error, response_schema_conformance])
            statuses.add(response.status_code)

        # The other routes need the scenario that this one would delete.
        real["revision"] = "stale" if operation.method == "delete" else revision
        send()
    assert {200, 404, 422} <= statuses
    assert not [launch for launch in server.get("/launches") if "itself failed" in server.ended(launch)["conclusion"]]
