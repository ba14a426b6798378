"""A real Airflow on SQLite. The tests act through its REST API, as its UI does."""

import os
import secrets
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from importlib.metadata import version
from pathlib import Path

import httpx

from rig.cluster import REPOSITORY, answers
from rig.process import Process, free_port, until

AIRFLOW = Path(sys.executable).with_name("airflow")
AIRFLOW_3 = version("apache-airflow").startswith("3.")
ENDED = ("success", "failed", "skipped", "upstream_failed")


class Airflow:
    def __init__(self, home, gateway):
        """Makes the database, which is all that the command line needs."""
        self.home = home
        self.processes = {}
        for dags in (REPOSITORY / "examples/dags", REPOSITORY / "python/tests/dags"):
            shutil.copytree(dags, home / "dags", dirs_exist_ok=True)
        self._port = str(free_port())
        self._url = url = f"http://127.0.0.1:{self._port}"
        settings = {
            "CORE__LOAD_EXAMPLES": "false",
            "CORE__DAGS_ARE_PAUSED_AT_CREATION": "false",
            "CORE__PARALLELISM": "3",
            "CORE__HOSTNAME_CALLABLE": "socket.gethostname",
            "CORE__DAGBAG_IMPORT_TIMEOUT": "180",
            "DATABASE__SQL_ALCHEMY_CONN": f"sqlite:///{home}/airflow.db?timeout=60",
            "SCHEDULER__ENABLE_HEALTH_CHECK": "false",
            "USAGE_DATA_COLLECTION__ENABLED": "false",
        }
        if AIRFLOW_3:
            settings |= {
                "API__BASE_URL": url,
                "CORE__EXECUTION_API_SERVER_URL": f"{url}/execution/",
                "CORE__SIMPLE_AUTH_MANAGER_ALL_ADMINS": "true",
                "API_AUTH__JWT_SECRET": secrets.token_hex(64),
                # A deferred task fails if it resumes before the scheduler hears of its worker's exit, which can take
                # as long as these two together. https://github.com/apache/airflow/issues/67287
                "WORKERS__MIN_HEARTBEAT_INTERVAL": "1",
                "SCHEDULER__SCHEDULER_IDLE_SLEEP_TIME": "0.25",
            }
        else:
            settings |= {
                "API__AUTH_BACKENDS": "airflow.api.auth.backend.basic_auth",
                # A task that is cleared while it runs waits for this too.
                "CORE__DEFAULT_TASK_RETRY_DELAY": "1",
                "SCHEDULER__JOB_HEARTBEAT_SEC": "2",
                "SCHEDULER__ZOMBIE_DETECTION_INTERVAL": "2",
                "SCHEDULER__SCHEDULE_AFTER_TASK_EXECUTION": "false",
            }
        self._env = {name: value for name, value in os.environ.items() if not name.startswith("AIRFLOW")}
        self._env |= {f"AIRFLOW__{name}": value for name, value in settings.items()}
        self._env |= {
            "AIRFLOW_HOME": str(home),
            "AIRFLOW_CONN_SPARKGATE_DEFAULT": gateway.url,
            "PATH": f"{AIRFLOW.parent}{os.pathsep}{os.environ['PATH']}",
            "SCARF_ANALYTICS": "false",
            "DO_NOT_TRACK": "1",
        }
        self.cli("db", "migrate")
        self.cli("dags", "reserialize")

    def serve(self, cleanup):
        port, url, password = self._port, self._url, secrets.token_hex()
        cleanup.callback(self._stop)
        if AIRFLOW_3:
            web = self.start("api-server", "--host", "127.0.0.1", "--port", port, "--workers", "1")
        else:
            user = ["-u", "test", "-p", password, "-r", "Admin", "-f", "A", "-l", "Test", "-e", "test@example.com"]
            self.cli("users", "create", *user)
            web = self.start("webserver", "--hostname", "127.0.0.1", "--port", port, "--workers", "1")
        # The log servers would listen on every address.
        self.start("scheduler", "--skip-serve-logs")
        self.start("triggerer", "--skip-serve-logs")
        self.api = httpx.Client(base_url=f"{url}/api/v{2 if AIRFLOW_3 else 1}", timeout=120)
        web.until("Airflow's API", lambda: answers(f"{url}/api/v2/version" if AIRFLOW_3 else f"{url}/health"))
        if AIRFLOW_3:
            token = httpx.get(f"{url}/auth/token", timeout=120).raise_for_status().json()["access_token"]
            self.api.headers["Authorization"] = f"Bearer {token}"
        else:
            self.api.auth = ("test", password)

    def cli(self, *arguments, **env):
        command, env = [AIRFLOW, *arguments], self._env | env
        done = subprocess.run(command, env=env, cwd=self.home, capture_output=True, text=True, timeout=400)
        assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
        return done.stdout

    def start(self, command, *options):
        self.processes[command] = Process([AIRFLOW, command, *options], self.home / f"{command}.log", self._env)
        return self.processes[command]

    def _stop(self):
        for process in reversed(self.processes.values()):
            process.stop(patience=5)

    def call(self, method, path, body=None):
        response = self.api.request(method, path, json=body)
        assert response.is_success, f"{method} {path}: {response.status_code} {response.text}"
        return response.json() if response.content else None

    def query(self, sql, *values):
        with closing(sqlite3.connect(self.home / "airflow.db", timeout=60)) as database:
            database.row_factory = sqlite3.Row
            return database.execute(sql, values).fetchall()

    def trigger(self, dag_id, run_id=None, **conf):
        run_id = run_id or f"test_{secrets.token_hex(4)}"
        body = {"dag_run_id": run_id, "conf": conf} | ({"logical_date": None} if AIRFLOW_3 else {})
        self.call("POST", f"/dags/{dag_id}/dagRuns", body)
        return DagRun(self, dag_id, run_id)


class DagRun:
    def __init__(self, airflow, dag_id, run_id):
        self.airflow, self.dag_id, self.run_id = airflow, dag_id, run_id
        self.path = f"/dags/{dag_id}/dagRuns/{run_id}"

    def task(self, task_id="job", map_index=-1):
        return Task(self, task_id, map_index)

    def pause(self, paused):
        self.airflow.call("PATCH", f"/dags/{self.dag_id}?update_mask=is_paused", {"is_paused": paused})

    def end(self):
        def ended():
            sql = "select state from dag_run where dag_id = ? and run_id = ?"
            state = self.airflow.query(sql, self.dag_id, self.run_id)[0]["state"]
            return state if state in ENDED else None

        return until(f"{self.dag_id} to end", ended, seconds=400)


class Task:
    def __init__(self, run, task_id, map_index):
        self.run, self.task_id, self.map_index = run, task_id, map_index
        self._airflow = run.airflow
        self._path = f"{run.path}/taskInstances/{task_id}"

    def row(self):
        sql = "select * from task_instance where dag_id = ? and run_id = ? and task_id = ? and map_index = ?"
        return self._airflow.query(sql, self.run.dag_id, self.run.run_id, self.task_id, self.map_index)[0]

    def end(self, try_number=1):
        """The state in which that try, or a later one, ends the task."""

        def ended():
            row = self.row()
            return row["state"] if row["state"] in ENDED and row["try_number"] >= try_number else None

        return until(f"{self.task_id} to end", ended, seconds=400)

    def log(self, try_number=1, source=""):
        """What the worker and the triggerer have logged, or with `source=".trigger"` only the latter."""
        folder = self._airflow.home / f"logs/dag_id={self.run.dag_id}/run_id={self.run.run_id}/task_id={self.task_id}"
        return "".join(file.read_text() for file in sorted(folder.glob(f"attempt={try_number}.log{source}*")))

    def until_logged(self, text, try_number=1, source=""):
        until(f"try {try_number} of {self.task_id} to log {text!r}", lambda: text in self.log(try_number, source))

    def until_following(self, try_number=1):
        """Waits until the process that follows the job has seen its driver run."""
        self.until_logged("is RUNNING", try_number, ".trigger" if self.run.dag_id.endswith("deferred") else "")

    def xcom(self, key):
        return self._airflow.call("GET", f"{self._path}/xcomEntries/{key}")["value"]

    def has_xcom(self, key, text):
        response = self._airflow.api.get(f"{self._path}/xcomEntries/{key}")
        return response.is_success and text in response.text

    def links(self):
        links = self._airflow.call("GET", f"{self._path}/links")
        return links.get("extra_links", links)

    def clear(self):
        if not AIRFLOW_3:
            # Airflow 2.11's API answers that it has cleared a running task, and leaves it running.
            date = self._airflow.call("GET", self.run.path)["logical_date"]
            self._airflow.cli(
                "tasks", "clear", self.run.dag_id, "-y", "-t", f"^{self.task_id}$", "-s", date, "-e", date
            )
            return
        body = {"dry_run": False, "only_failed": False, "reset_dag_runs": True}
        body |= {"dag_run_id": self.run.run_id, "task_ids": [self.task_id]}
        self._airflow.call("POST", f"/dags/{self.run.dag_id}/clearTaskInstances", body)

    def mark_failed(self):
        self._airflow.call("PATCH", self._path, {"new_state": "failed"} | ({} if AIRFLOW_3 else {"dry_run": False}))

    def signal_worker(self, number):
        pid = self.row()["pid"]
        (worker,) = (process for process in self._airflow.processes["scheduler"].family() if process.pid == pid)
        worker.send_signal(number)
