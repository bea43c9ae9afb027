"""What a producer of reports is told by its own host. The learner adds only the plan."""

from bridge.support.settings import Table
from ns3_scenarios.settings import NetworkSettings


class NetworkJob(Table):
    settings: NetworkSettings
    workers: int
    cache: bool
    made_by: dict[str, str] = {}  # noqa: RUF012
