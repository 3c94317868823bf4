"""Run a Ray cluster of two one-CPU nodes on loopback: print its address, and stop it when input ends."""

import sys

from ray._private.node import Node
from ray.cluster_utils import Cluster

if __name__ == "__main__":
    # Even with the dashboard and usage statistics off, this server asks the clouds' metadata addresses.
    assert hasattr(Node, "start_api_server")
    Node.start_api_server = lambda *_, **__: None
    cluster = Cluster()
    options = {"num_cpus": 1, "node_ip_address": "127.0.0.1", "object_store_memory": 80 * 2**20}
    try:
        cluster.add_node(include_dashboard=False, **options)
        cluster.add_node(**options)
        print(cluster.address, flush=True)
        sys.stdin.read()
    finally:
        cluster.shutdown()
