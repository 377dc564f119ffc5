"""Runs a command beside a Ray cluster of two workers, all on this machine's loopback address."""

import os
import subprocess
import sys

# Ray reads these when it is imported. Otherwise it looks for its route to the internet.
os.environ |= {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_USAGE_STATS_ENABLED": "0"}

from ray._private.node import Node
from ray.cluster_utils import Cluster

# With the dashboard and the statistics off, this server still asks the clouds' metadata addresses
# where it is running.
assert hasattr(Node, "start_api_server")
Node.start_api_server = lambda node, **_: setattr(node, "_webui_url", "")

cluster = Cluster(enable_token_auth=False)
try:
    cluster.add_node(num_cpus=0, resources={"TPU": 0}, include_dashboard=False)
    for _ in range(2):
        # One for the model, and one for reading and writing.
        cluster.add_node(num_cpus=2, resources={"TPU": 0})
    subprocess.run(
        sys.argv[1:], env=os.environ | {"RAY_ADDRESS": cluster.address}, check=True, timeout=600
    )
finally:
    cluster.shutdown()
