"""Commands as a person types them."""

import os
import shlex

import pytest

from tests.support.drivers import oracle, oracle_json

needs_sh = pytest.mark.skipif(os.name == "nt", reason="the commands are written for sh")


def said(line, code=0):
    """All that the command prints."""
    ran = oracle(*shlex.split(line))
    assert ran.code == code, ran.out + ran.err
    return ran.out + ran.err


def got(line):
    """The command's result."""
    return oracle_json(*shlex.split(line))


def ids(page):
    return [item["id"] for item in page["items"]]
