"""The `[server]` table, which both sides read: the network for the server's traffic, the learner for its model."""

from typing import Literal

from pydantic import Field

from bridge.contract.plan import MAX_DEVICES
from bridge.support.errors import InputError
from bridge.support.settings import Table, setting


class Server(Table):
    """These settings apply only to algorithms that have a server."""

    device: int = Field(0, ge=0, lt=MAX_DEVICES)
    """The device that is the server. It moves like any other, and keeps its data."""
    participation: float = Field(1.0, gt=0, le=1)
    """The share of the devices that is selected in each round."""
    sampling: Literal["fixed", "independent"] = "fixed"
    """"fixed" selects exactly that share, and "independent" selects each device with that probability. At least one
    device is selected.
    """
    routing: Literal["computed", "olsr", "aodv", "none"] = "computed"
    """The routing protocol. "computed" is idealised: shortest paths from the true positions, at no cost in traffic.
    "none" allows one hop only.
    """
    overhear: bool = True
    """Whether a device keeps the chunks of the model that it overhears while they are sent to other devices."""
    upload_delay: float | None = setting(None, "s", ge=0)
    """The longest random wait before an upload, in seconds. The default is 0.6 periods."""
    timeout: float = setting(0.2, "s", ge=0.01, le=1000)
    """The retransmission timeout in seconds. A sender without an answer asks again after a random one to two timeouts.
    """

    def check(self, devices: int) -> None:
        if self.device >= devices:
            raise InputError(f"server.device is {self.device}, but the devices are numbered 0 to {devices - 1}.")

    def longest_delay(self, period: float) -> float:
        return 0.6 * period if self.upload_delay is None else self.upload_delay
