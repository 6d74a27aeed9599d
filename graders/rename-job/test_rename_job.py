import contextlib
import json
import warnings

import pytest


@pytest.fixture
def taskq():
    import taskq

    return taskq


def tries(taskq, task):
    calls = []
    with contextlib.suppress(ZeroDivisionError):
        taskq.run(task, {"fail": lambda: calls.append(1) or 1 / 0})
    return len(calls)


def test_the_new_names_work(taskq):
    task = taskq.loads(taskq.dumps(taskq.Task("fail", max_attempts=5)))
    assert isinstance(task, taskq.Task)
    assert (task.max_attempts, tries(taskq, task), tries(taskq, taskq.Task("fail"))) == (5, 5, 3)


def test_old_names_keep_their_meaning(taskq):
    job = taskq.Job("fail", retries=0)
    assert (job.retries, tries(taskq, job)) == (0, 1)
    assert isinstance(taskq.loads(taskq.dumps(job)), taskq.Job)


def test_a_positional_count_still_means_retries(taskq):
    assert tries(taskq, taskq.Job("fail", {}, 4)) == 5


def test_the_old_attribute_can_still_be_set(taskq):
    job = taskq.Job("fail")
    job.retries += 3
    assert tries(taskq, job) == 6


def test_messages_already_queued_are_read(taskq):
    assert tries(taskq, taskq.loads('{"name": "fail", "arguments": {}, "retries": 4}')) == 5


def test_the_previous_release_can_read_new_messages(taskq):
    """Its `loads` refuses any key that it does not know."""
    sent = json.loads(taskq.dumps(taskq.Task("fail", max_attempts=5)))
    assert sent == {"name": "fail", "arguments": {}, "retries": 4}


def test_old_use_warns_at_the_callers_line(taskq):
    with pytest.warns((DeprecationWarning, FutureWarning)) as caught:
        taskq.Job("fail", retries=1)
    assert __file__ in {warning.filename for warning in caught}


def test_new_use_is_silent(taskq):
    with warnings.catch_warnings(action="error"):
        assert tries(taskq, taskq.loads(taskq.dumps(taskq.Task("fail", max_attempts=2)))) == 2
