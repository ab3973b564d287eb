"""What commands say and leave behind when the machine lets them down."""

import errno
import os

import pytest

from tests.support.drivers import oracle, oracle_json


@pytest.mark.parametrize("number", [errno.ENOSPC, errno.EROFS])
def test_a_failed_write_names_the_users_file_and_keeps_it(box, monkeypatch, number):
    oracle_json("config", "set", "caps.perDayUsd", "5")
    config = box.oracle_home / "config.json"
    before = config.read_bytes()

    def refuse(_):
        raise OSError(number, os.strerror(number))

    monkeypatch.setattr(os, "fsync", refuse)
    ran = oracle("config", "set", "caps.perDayUsd", "6")
    assert ran.code == 1
    assert f"{os.strerror(number)}: {config}." in ran.err
    assert config.read_bytes() == before
    assert not list(box.oracle_home.glob("*.tmp"))
