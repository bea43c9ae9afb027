"""The mobility models. Each line names its code, which is imported only when a run uses it, and its settings."""

from typing import NamedTuple


class Model(NamedTuple):
    entry_point: str
    """As "module:function", in this package."""
    settings: str


MODELS = {
    "static": Model("waypoints:static", "area placement road positions block"),
    "random-waypoint": Model("ns3_models:random_waypoint", "area speed pause"),
    "random-walk": Model("ns3_models:random_walk", "area speed leg_length"),
    "random-direction": Model("ns3_models:random_direction", "area speed pause"),
    "gauss-markov": Model("ns3_models:gauss_markov", "area speed memory"),
    "group": Model("ns3_models:group", "area speed pause clusters cluster_radius"),
    "manhattan": Model("waypoints:manhattan", "area speed block turn_probability"),
    "highway": Model("waypoints:highway", "area speed leg_length lanes lane_width"),
}
OTHERS = {
    "trace": Model("", "file format coordinates columns time_unit activity ids max_devices start end max_gap"),
    "ns3::...": Model("ns3_models:by_type_id", "area attributes"),
    "file.py:function": Model("waypoints:by_function", "area speed arguments"),
}


def find(model: str) -> Model:
    return (MODELS | OTHERS).get(model) or OTHERS["ns3::..." if model.startswith("ns3::") else "file.py:function"]


def needs_ns3(model: str) -> bool:
    return find(model).entry_point.startswith("ns3_models:")
