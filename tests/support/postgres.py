"""A real PostgreSQL server for the test session, with a new database for each test."""

import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.support.sandbox import HOST_ENV, host_program

_NOBODY = 65534
# PostgreSQL will not run as root.
AS_USER = (
    {"user": _NOBODY, "group": _NOBODY, "extra_groups": []} if os.name != "nt" and not os.geteuid() else {}
)


def server_programs():
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    initdb = debian[-1] if debian else host_program("initdb")
    return Path(initdb).resolve().parent if initdb else None


@pytest.fixture(scope="session")
def postgres_server():
    with running_server() as folder:
        yield folder


@contextmanager
def running_server():
    """The folder of its socket. It listens on no port."""
    pytest.importorskip("psycopg", reason="the postgres extra is not installed")
    programs = server_programs()
    if programs is None or os.name == "nt":
        pytest.skip("PostgreSQL's initdb is not installed")
    # A socket's path must be short.
    folder = Path(tempfile.mkdtemp(prefix="pg-", dir="/tmp"))
    if AS_USER:
        os.chown(folder, _NOBODY, _NOBODY)

    def run(program, *args):
        command = [programs / program, "-D", folder / "data", *args]
        env = {"PATH": HOST_ENV.get("PATH", ""), "LC_ALL": "C"}
        subprocess.run(command, cwd=folder, env=env, check=True, stdout=subprocess.DEVNULL, **AS_USER)

    run("initdb", "-U", "oracle", "-A", "trust", "-E", "UTF8", "--no-sync")
    run("pg_ctl", "-l", folder / "log", "-o", f"-k {folder} -c listen_addresses= -c fsync=off", "-w", "start")
    try:
        yield folder
    finally:
        run("pg_ctl", "-m", "immediate", "stop")
        shutil.rmtree(folder)


@pytest.fixture
def postgres(box, postgres_server):
    """Points Oracle at an empty PostgreSQL database, and gives its URL."""
    import psycopg

    name = f"test_{os.urandom(6).hex()}"
    with psycopg.connect(
        host=str(postgres_server), user="oracle", dbname="postgres", autocommit=True
    ) as admin:
        admin.execute(f"CREATE DATABASE {name}")
    box.env["ORACLE_DATABASE_URL"] = f"postgresql://oracle@/{name}?host={postgres_server}"
    return box.env["ORACLE_DATABASE_URL"]


@pytest.fixture(params=["sqlite", "postgresql"])
def either_database(request):
    """Runs a test once on each."""
    if request.param == "postgresql":
        request.getfixturevalue("postgres")
    return request.param
