"""A Ray head and two workers, each with folders of its own. Run as a script, with the folder as its argument.

It prints the head's address, kills the first worker at the first line of its input, and ends with its input.
"""

import sys
from pathlib import Path

from ray.cluster_utils import Cluster

root = Path(sys.argv[1])
# A lost worker is missed within a second, and not after twenty.
health = {"health_check_initial_delay_ms": 0, "health_check_period_ms": 200}
cluster = Cluster()
cluster.add_node(num_cpus=0, include_dashboard=False, _system_config=health)
workers = []
for name in ("first", "second"):
    own = "TMPDIR", "HYPERPRISM_CACHE", "HYPERPRISM_DATA", "XDG_STATE_HOME"
    folders = {variable: root / name / variable for variable in own}
    for folder in folders.values():
        folder.mkdir(parents=True)
    workers.append(cluster.add_node(num_cpus=1, env_vars={variable: str(path) for variable, path in folders.items()}))
print(cluster.address, flush=True)
if sys.stdin.readline():
    cluster.remove_node(workers[0], allow_graceful=False)
    sys.stdin.read()
cluster.shutdown()
