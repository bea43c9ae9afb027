"""The mobility models that have a name. Each line names its code, which is imported only when a run uses it."""

MODELS = {
    "static": "waypoints:static",
    "random-waypoint": "ns3_models:random_waypoint",
    "random-walk": "ns3_models:random_walk",
    "random-direction": "ns3_models:random_direction",
    "gauss-markov": "ns3_models:gauss_markov",
    "group": "ns3_models:group",
    "manhattan": "waypoints:manhattan",
    "highway": "waypoints:highway",
}


def entry_point(model: str) -> str:
    """As "module:function". Any other name is an ns-3 TypeId or a function of the user's."""
    other = "ns3_models:by_type_id" if model.startswith("ns3::") else "waypoints:by_function"
    return f"ns3_scenarios.mobility.{MODELS.get(model, other)}"


def needs_ns3(model: str) -> bool:
    return ".ns3_models:" in entry_point(model)
