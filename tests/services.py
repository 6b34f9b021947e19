"""An S3 server and a Ray of several nodes, both on loopback."""

import logging
import os
import time
from contextlib import contextmanager
from unittest.mock import patch

import boto3
from moto.moto_api._internal import moto_api_backend
from moto.server import ThreadedMotoServer

from raysim.runner.cluster import PRIVATE_NODE, private_settings

PATIENCE_SECONDS = 180


class S3:
    """moto keeps its objects in this process, so they outlast the server."""

    url = "s3://results"

    def __init__(self):
        logging.getLogger("werkzeug").setLevel(logging.ERROR)
        self.port = 0
        self.start()

    def start(self):
        self._server = ThreadedMotoServer(ip_address="127.0.0.1", port=self.port, verbose=False)
        self._server.start()
        self.port = self._server.get_host_and_port()[1]

    def stop(self):
        self._server.stop()
        self._server._server.server_close()

    @contextmanager
    def away(self):
        self.stop()
        try:
            yield
        finally:
            self.start()


@contextmanager
def s3_server():
    server = S3()
    try:
        with patch.dict(os.environ, AWS_ENDPOINT_URL=f"http://127.0.0.1:{server.port}"):
            boto3.Session().client("s3").create_bucket(Bucket="results")
            yield server
    finally:
        server.stop()
        moto_api_backend.reset()


class Nodes:
    """A head without cores, and the nodes that are added to it."""

    def __init__(self, logs):
        from ray.cluster_utils import Cluster

        self.logs = logs
        self.cluster = Cluster(shutdown_at_exit=False)
        # A killed node refuses its checks at once, and a slow one still has its time for each.
        # At their usual low priority, workers would starve on a busy machine.
        settings = {"health_check_period_ms": 500, "worker_niceness": 0}
        self.cluster.add_node(num_cpus=0, _system_config=settings, **PRIVATE_NODE)
        self.address = self.cluster.address

    def add(self, cores=1):
        return self.cluster.add_node(num_cpus=cores, **PRIVATE_NODE)

    def kill(self, node):
        self.cluster.remove_node(node, allow_graceful=False)

    def clear(self):
        for node in list(self.cluster.worker_nodes):
            self.kill(node)


@contextmanager
def ray_nodes():
    """Drivers that start in here inherit the loopback settings, and the token."""
    with private_settings() as scratch:
        nodes = Nodes(scratch)
        try:
            yield nodes
        finally:
            nodes.cluster.shutdown()


def raylet(node):
    """The id of the process that starts a node's workers."""
    return node.all_processes["raylet"][0].process.pid


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (found := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.1)
    return found
