"""Run `tabdeep compare ARGUMENTS` on a Ray cluster of two nodes, and kill one during a run.

One run also receives SIGTERM, as from a node that shuts down gracefully.

Ray contacts outside addresses as it starts, so this refuses to run where it could reach any.
"""

import os
import secrets
import socket
import subprocess
import sys
import time
from pathlib import Path


def isolate_ray(home, sink):
    assert [name for _, name in socket.if_nameindex()] == ["lo"], "needs a loopback-only network"
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    sink.bind(("127.0.0.1", 0))
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    os.environ.update(
        HOME=str(home),
        RAY_TMPDIR=str(home),
        RAY_USAGE_STATS_ENABLED="0",
        RAY_USAGE_STATS_REPORT_URL=f"http://127.0.0.1:{sink.getsockname()[1]}/",
        RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0",
        RAY_AUTH_MODE="token",
        RAY_AUTH_TOKEN=secrets.token_hex(32),
        RAY_worker_niceness="0",  # or the other tests starve the workers
        # Detect a lost node in seconds.
        RAY_health_check_initial_delay_ms="0",
        RAY_health_check_period_ms="1000",
    )


def compare_and_kill_node(home, arguments):
    from ray.cluster_utils import Cluster

    (home / "terminate").touch()
    os.environ["TERMINATE_ONCE"] = str(home / "terminate")
    resources = {"num_cpus": 1, "object_store_memory": 100 * 2**20}
    cluster = Cluster(initialize_head=True, head_node_args=resources | {"include_dashboard": False})
    try:
        pid_directory = home / "workers"
        pid_directory.mkdir()
        del os.environ["TERMINATE_ONCE"]
        driver_environment = dict(os.environ)
        os.environ.update(SLOW_WORKER_PID_DIRECTORY=str(pid_directory), EXEMPT_SEEDS="")
        node_to_kill = cluster.add_node(**resources)
        command = [sys.executable, "-m", "tabdeep", "compare", *arguments, "--ray", cluster.address]
        with subprocess.Popen(command, env=driver_environment) as study:
            while not any(pid_directory.iterdir()):
                assert study.poll() is None, "the study ended before the second node had a run"
                time.sleep(0.05)
            cluster.remove_node(node_to_kill, allow_graceful=False)
        assert not (home / "terminate").exists()
        return study.returncode
    finally:
        cluster.shutdown()


if __name__ == "__main__":
    with socket.socket() as sink:
        isolate_ray(Path(sys.argv[1]), sink)
        sys.exit(compare_and_kill_node(Path(sys.argv[1]), sys.argv[2:]))
