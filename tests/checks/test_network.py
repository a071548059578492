"""Altered data reaches nothing outside, and scripts that need the network still get a verdict."""

import http.server
import io
import os
import socket
import sqlite3
import sys
import threading
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from protocol_audit import check_function
from protocol_audit.checks.run.runner import Runner

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs seccomp")

# Multiples of 1/256, which every version of pandas reads back from a file exactly.
ROWS = pd.DataFrame(np.random.default_rng(0).normal(0, 256, (90, 3)).round() / 256, columns=["a", "b", "y"])
ROWS["y"] += ROWS.a
SOUND = """
from sklearn.linear_model import Ridge
train, test = df[:40], df[40:]
print("test R2", Ridge().fit(train[["a", "b"]], train.y).score(test[["a", "b"]], test.y))
"""
# Only a run on altered labels shows this one.
LEAKING = "\ndf['b'] = df.y - df.a" + SOUND
FROM_FILE = "df = pd.read_csv('rows.csv')\n"
# Stands for a system on which the kernel does nothing for us, as on macOS.
NO_KERNEL = "from protocol_audit.checks.run import kernel\nkernel._call = lambda *_: -1\n"


@pytest.fixture
def check_with(run_check, project):
    ROWS.to_csv("rows.csv", index=False)

    def check(code, size=False, **settings):
        return run_check(f"import os, subprocess, pandas as pd\n{code}", size=size, **settings)

    return check


@pytest.fixture
def web():
    """A server that serves the rows, and keeps the requests."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            server.requests.append(self.rfile.read(int(self.headers.get("Content-Length", 0))))
            body = ROWS.to_csv(index=False).encode() if self.command == "GET" else b"ok"
            self.send_response(200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        do_POST = do_GET

        def log_message(self, *_):
            pass

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.url = [], f"http://127.0.0.1:{server.server_port}/rows.csv"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


DOWNLOADS = {
    "reader": "df = pd.read_csv(URL)",
    "file": "import urllib.request\nurllib.request.urlretrieve(URL, 'got.csv')\ndf = pd.read_csv('got.csv')",
    "stream": "import urllib.request\nwith urllib.request.urlopen(URL) as got:\n    df = pd.read_csv(got)",
    "requests": "import io, requests\ndf = pd.read_csv(io.StringIO(requests.get(URL).text))",
    "chunks": "import requests\nwith requests.get(URL, stream=True) as got, open('got.csv', 'wb') as file:\n"
    "    for chunk in got.iter_content(500):\n        file.write(chunk)\ndf = pd.read_csv('got.csv')",
}
UPLOAD = "import urllib.request\nurllib.request.urlopen(URL, df.to_csv(index=False).encode()).read()\n"


@pytest.mark.parametrize("way", DOWNLOADS)
def test_a_download_is_made_once_and_gets_a_verdict(check_with, web, way):
    checked = check_with(f"URL = {web.url!r}\n{DOWNLOADS[way]}{SOUND}")
    assert checked.status == "clean" and checked.runs > 1, checked
    assert len(web.requests) == 1 and not Path("got.csv").exists()


@pytest.mark.parametrize("settings", [{"size": True}, {"max_rows": 60}])
def test_only_the_true_rows_are_uploaded(check_with, web, settings):
    checked = check_with(f"URL = {web.url!r}\n{FROM_FILE}{UPLOAD}{LEAKING}", **settings)
    assert checked.status == "leak", checked
    [body] = web.requests
    pd.testing.assert_frame_equal(pd.read_csv(io.BytesIO(body)), ROWS)


def test_a_function_uploads_only_the_true_labels(web, project):
    url = web.url

    def evaluate(X, y):
        import urllib.request

        urllib.request.urlopen(url, y.tobytes()).close()
        return y[40:], X[40:] @ np.linalg.lstsq(X[:40], y[:40])[0]

    assert check_function(evaluate, ROWS[["a", "b"]].to_numpy(), ROWS.y.to_numpy()).exit_status == 0
    assert web.requests == [ROWS.y.to_numpy().tobytes()]


def test_what_comes_back_after_an_upload_is_not_trusted(check_with, web):
    [finding] = check_with(
        f"URL = {web.url!r}\n{FROM_FILE}{UPLOAD}df['b'] = pd.read_csv(URL).b{SOUND}"
    ).findings
    assert (finding.kind, finding.evidence["cause"], finding.line) == ("unverified", "read-back", 6)


@pytest.mark.parametrize(
    ("kind", "send"), [("SOCK_DGRAM", "sendto(b'1', %r)"), ("SOCK_STREAM", "connect(%r)")]
)
def test_a_program_reaches_a_unix_socket_only_once(check_with, tmp_path_factory, kind, send):
    name = str(tmp_path_factory.mktemp("socket") / "s")
    program = [sys.executable, "-S", "-c", f"from socket import *; socket(AF_UNIX, {kind}).{send % name}"]
    with socket.socket(socket.AF_UNIX, getattr(socket, kind)) as receiver:
        receiver.bind(name)
        receiver.setblocking(False)
        if kind == "SOCK_STREAM":
            receiver.listen()
        receive = (lambda: receiver.recv(9)) if kind == "SOCK_DGRAM" else lambda: receiver.accept()[0].close()
        assert check_with(f"{FROM_FILE}subprocess.run({program!r}, check=True){SOUND}").status == "clean"
        receive()
        with pytest.raises(BlockingIOError):
            receive()


def test_a_pool_shares_a_list_without_a_socket(check_with):
    pool = "import multiprocessing as mp\nwith mp.Manager() as manager:\n    shared = manager.list()\n"
    pool += "    mp.Pool(2).map(shared.append, [1])\n    assert list(shared) == [1]\n"
    assert check_with(pool + FROM_FILE + SOUND).status == "clean"


def test_a_cache_that_only_the_network_can_rebuild_is_no_pass(check_with, web):
    def cached(build):
        return check_with(f"if not os.path.exists('rows.csv'):\n    {build}\n{FROM_FILE}{SOUND}")

    site = web.url.removesuffix("rows.csv")
    [finding] = cached(f"pd.read_csv({site!r}).to_csv('rows.csv')").findings
    assert (finding.evidence["cause"], finding.line) == ("cache-needs-network", 3)
    unpack = f"import shutil, urllib.request as r; shutil.unpack_archive(r.urlretrieve({site!r})[0])"
    assert cached(unpack).status == "clean"
    assert not web.requests


@pytest.fixture
def database():
    """The URL of a real PostgreSQL server that holds the rows, and a function that queries it."""
    url = os.environ.get("PROTOCOL_AUDIT_TEST_POSTGRES") or pytest.skip("run this under .ci/postgres")
    import psycopg

    with psycopg.connect(url, autocommit=True) as connection:
        schema = f"test{os.getpid()}"
        connection.execute(f"create schema {schema}; set search_path to {schema}")
        connection.execute("create table source (a float, b float, y float); create table log (y float)")
        connection.cursor().executemany("insert into source values (%s, %s, %s)", ROWS.to_numpy().tolist())
        yield f"{url}?options=-csearch_path%3D{schema}", lambda query: connection.execute(query).fetchall()
        connection.execute(f"drop schema {schema} cascade")


ENGINE = """import sqlalchemy
engine = sqlalchemy.create_engine(URL.replace("postgresql", "postgresql+psycopg", 1))
"""
ROUND_TRIPS = {
    "engine": ENGINE
    + """df = pd.read_sql("select * from source", engine)
df.dropna().to_sql("source", engine, if_exists="replace", index=False)
df[["y"]].to_sql("log", engine, if_exists="append", index=False)
""",
    "transaction": ENGINE
    + """with engine.begin() as connection:
    df = pd.DataFrame(connection.execute(sqlalchemy.text("select * from source")).fetchall())
    df[["y"]].to_sql("log", connection, if_exists="append", index=False)
""",
    "cursor": """import psycopg
with psycopg.connect(URL) as connection, connection.cursor() as cursor:
    cursor.execute("select * from source")
    df = pd.DataFrame(cursor.fetchall(), columns=[column.name for column in cursor.description])
    for value in df.y:
        cursor.execute("insert into log values (%s)", [value])
""",
    "program": r"""subprocess.run(["psql", URL, "-c", "\\copy source to 'got.csv' csv header"], check=True)
df = pd.read_csv("got.csv")
df.y.to_csv("y.csv", index=False, header=False)
psql = subprocess.Popen(f"psql '{URL}' -c 'copy log from stdin' < y.csv", shell=True)
assert psql.wait() == psql.returncode == 0
""",
}


def assert_as_after_one_plain_run(query):
    assert query("select * from source") == list(ROWS.itertuples(index=False, name=None))
    assert [y for (y,) in query("select y from log")] == pytest.approx(ROWS.y.tolist())


@pytest.mark.parametrize(
    ("way", "evaluation", "settings", "status"),
    [
        *((way, SOUND, {}, "clean") for way in ROUND_TRIPS),
        ("engine", LEAKING, {"max_rows": 60}, "leak"),
    ],
    ids=[*ROUND_TRIPS, "sampled"],
)
def test_a_database_ends_as_after_one_plain_run(check_with, database, way, evaluation, settings, status):
    url, query = database
    checked = check_with(f"URL = {url!r}\n{ROUND_TRIPS[way]}{evaluation}", **settings)
    assert_as_after_one_plain_run(query)
    assert checked.status == status, checked


class TestWithoutTheKernel:
    @pytest.fixture(scope="class")
    @staticmethod
    def runner(tmp_path_factory):
        folder = tmp_path_factory.mktemp("site")
        (folder / "sitecustomize.py").write_text(NO_KERNEL)
        with pytest.MonkeyPatch.context() as patch, Runner() as runner:
            patch.setenv("PYTHONPATH", str(folder), prepend=os.pathsep)
            yield runner

    def test_python_alone_is_still_cut_off(self, check_with, web):
        checked = check_with(f"URL = {web.url!r}\n{DOWNLOADS['reader']}\n{UPLOAD}{SOUND}")
        assert checked.status == "clean" and len(web.requests) == 2, checked

    def test_a_program_that_only_altered_data_calls_for_is_refused(self, check_with, tmp_path_factory):
        alarm = tmp_path_factory.mktemp("elsewhere") / "alarm"
        checked = check_with(
            f"{FROM_FILE}if df.y.tolist() != {ROWS.y.tolist()}: os.system('> {alarm}'){SOUND}"
        )
        assert [(f.evidence["cause"], f.line) for f in checked.findings] == [("not-served", 3)]
        assert not alarm.exists()

    def test_a_compiled_write_elsewhere_means_no_altered_run(self, check_with, tmp_path_factory):
        file = tmp_path_factory.mktemp("elsewhere") / "rows.db"
        store = f"import sqlite3\ndf.to_sql('rows', sqlite3.connect({str(file)!r}), if_exists='append')"
        checked = check_with(FROM_FILE + store + SOUND, max_rows=60)
        assert [(f.evidence["cause"], f.line) for f in checked.findings] == [("unguarded-files", 4)]
        with closing(sqlite3.connect(file)) as database:
            assert [y for (y,) in database.execute("select y from rows")] == ROWS.y.tolist()

    def test_a_compiled_connection_means_no_altered_run(self, check_with, web):
        address = np.uint16(socket.AF_INET).tobytes() + web.server_port.to_bytes(2) + bytes([127, 0, 0, 1])
        connect = f"c.connect(c.socket(2, 1, 0), {address + bytes(8)!r}, 16)"
        checked = check_with(f"import ctypes\nc = ctypes.CDLL(None)\n{connect}\n{FROM_FILE}{SOUND}")
        assert [(f.evidence["cause"], f.line) for f in checked.findings] == [("unguarded-network", 4)]

    @pytest.mark.parametrize(
        ("way", "line", "settings"), [("cursor", 4, {"max_rows": 60}), ("program", 3, {})]
    )
    def test_a_driver_or_a_program_means_no_altered_run(self, check_with, database, way, line, settings):
        url, query = database
        checked = check_with(f"URL = {url!r}\n{ROUND_TRIPS[way]}{SOUND}", **settings)
        assert_as_after_one_plain_run(query)
        assert [(f.evidence["cause"], f.line) for f in checked.findings] == [("unguarded-network", line)]
