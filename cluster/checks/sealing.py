"""Network, process, mount and host-name namespaces of a check's own, with no route out.

Ray's API server reports to the outside, `ray stop` kills by name, and servers listen on every
interface. In here none of that reaches anything else, and every process ends with the check.
"""

import os
import secrets
import shutil
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

ROOT = Path(__file__).parents[2]
NODE = ["--num-gpus=0", '--resources={"TPU": 0}', "--object-store-memory=104857600"]
"""Options of `ray start` with which it probes for nothing."""

_FOLDER = "RAYSIM_SEALED_FOLDER"
_STATISTICS_PORT = 8000


def _unshare() -> list[str]:
    user = ["--map-root-user"] if os.geteuid() else []
    spaces = ["--net", "--uts", "--pid", "--fork", "--mount-proc", "--kill-child"]
    # The shell stays, since the first process must collect the orphans.
    return ["unshare", *user, *spaces, "sh", "-c", 'ip link set lo up && "$@"; exit $?', "-"]


def can_seal() -> bool:
    return bool(shutil.which("unshare")) and not subprocess.run([*_unshare(), "true"]).returncode


def run_sealed(module: str) -> int:
    """Run a module that calls `main`, and give its exit status."""
    # The path is short enough for sockets, and outside /tmp, of which each Slurm node has its own.
    with tempfile.TemporaryDirectory(dir="/var/tmp", prefix="ray") as folder:
        # With this file in its home, Ray asks no metadata address where it runs.
        Path(folder, "ray_bootstrap_config.yaml").write_text("{}")
        inherited = {k: v for k, v in os.environ.items() if not k.startswith(("AWS_", "RAY_"))}
        settings = {
            _FOLDER: folder,
            "AWS_EC2_METADATA_DISABLED": "true",
            "HOME": folder,
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "PYTHONPATH": str(ROOT),
            "no_proxy": "*",
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN": secrets.token_hex(32),
            "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
            "RAY_metrics_report_interval_ms": "1000",
            "RAY_TMPDIR": folder,
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_USAGE_STATS_REPORT_URL": f"http://127.0.0.1:{_STATISTICS_PORT}",
            "RAY_worker_niceness": "0",
        }
        command = [*_unshare(), sys.executable, "-u", "-m", module]
        return subprocess.run(command, cwd=folder, env=inherited | settings).returncode


def main(check: Callable[[Path], None], *programs: str) -> None:
    """Start this script again inside the namespaces, and there call `check` with a new folder."""
    if _FOLDER not in os.environ:
        if missing := [name for name in ("ip", *programs) if not shutil.which(name)]:
            sys.exit(f"This check needs {', '.join(missing)} on the PATH.")
        if not can_seal():
            sys.exit("This check needs Linux, and the right to make namespaces with unshare.")
        sys.exit(run_sealed(sys.modules["__main__"].__spec__.name))
    assert len(Path("/proc/net/route").read_text().splitlines()) <= 1, "there is a route out"
    stub = HTTPServer(("127.0.0.1", _STATISTICS_PORT), _Statistics)
    threading.Thread(target=stub.serve_forever, daemon=True).start()
    check(Path(os.environ[_FOLDER]))
    print("Passed.")


class _Statistics(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        self.send_response(200)
        self.end_headers()

    def log_message(self, *_: object) -> None:
        pass
