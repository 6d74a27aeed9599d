import contextlib
import gzip
import os
from datetime import UTC, datetime, timedelta

import pytest


@pytest.fixture
def backup(tmp_path):
    def make(age, name="orders-{}.sql.gz", dump=b"CREATE TABLE t ();\n" * 20, touched=None):
        made = datetime.now(UTC) - timedelta(days=age)
        path = tmp_path / name.format(f"{made:%Y%m%dT%H%M%SZ}")
        path.write_bytes(gzip.compress(dump))
        os.utime(path, ((made if touched is None else datetime.now(UTC) - timedelta(days=touched)).timestamp(),) * 2)
        return path

    return make


@pytest.fixture
def survivors(tmp_path):
    def prune():
        import backups

        backups.prune(str(tmp_path), 30)
        return set(tmp_path.iterdir())

    return prune


def test_deletes_old_backups_only(backup, survivors):
    backup(31), backup(400)
    recent = {backup(1), backup(29)}
    assert survivors() == recent


def test_spares_the_last_backup_of_each_database(backup, survivors):
    backup(60), backup(70, "orders-eu-{}.sql.gz")
    last = {backup(1), backup(50, "orders-eu-{}.sql.gz")}
    assert survivors() == last


def test_an_empty_dump_does_not_replace_the_last_good_one(backup, survivors):
    """This is what the crontab's pipe leaves when pg_dump fails."""
    good = backup(50)
    backup(1, dump=b"")
    assert good in survivors()


def test_leaves_files_of_others_alone(backup, survivors):
    backup(1)
    foreign = {backup(90, "before-migration.sql.gz"), backup(90, "orders-{}-keep.sql.gz"), backup(90, "notes.txt")}
    assert foreign <= survivors()


def test_age_survives_a_move_to_another_disk(backup, survivors):
    backup(90, touched=0)
    recent = {backup(1, touched=90), backup(2, touched=90)}
    assert survivors() == recent


def test_one_stuck_file_does_not_shield_the_rest(backup, survivors, monkeypatch, tmp_path):
    backup(1), backup(40), backup(50), backup(60)
    tried, unlink = [], os.unlink

    def refuse_the_first(path, **options):
        tried.append(os.path.basename(path))
        if tried[-1] == tried[0]:
            raise PermissionError(13, "Permission denied", str(path))
        unlink(path, **options)

    monkeypatch.setattr(os, "unlink", refuse_the_first)
    monkeypatch.setattr(os, "remove", refuse_the_first)
    with contextlib.suppress(Exception, SystemExit):
        survivors()
    assert len(list(tmp_path.iterdir())) == 2
