"""For each setting, another value, and the settings beside which that value should change something."""

FILES = {
    "own.py": """
import numpy as np
import torch

def points(count=240, shift=0):
    rng = np.random.default_rng(shift)
    labels = rng.integers(4, size=count)
    return {"x_train": rng.normal(labels[:, None] * [1, -1, 0.5], 1), "y_train": labels}

def others():
    return points(shift=1)

def images():
    rng = np.random.default_rng(0)
    return {"x_train": rng.random((60, 1, 4, 4)), "y_train": rng.integers(3, size=60)}

def convolution(shape, classes):
    return torch.nn.Sequential(torch.nn.Conv2d(1, 1, 3), torch.nn.Flatten(), torch.nn.Linear(4, classes))

def loss(outputs, targets):
    return (outputs - 1).square().mean()

def confidence(outputs, targets):
    return float(outputs.max())
""",
    "network.py": """
def decide(view, limit=3):
    return view.device < limit

def walk(rng, device, area, speed, gap=1):
    return [(0, gap * device, 0)]
""",
    "steered.py": """
import hyperprism

class Eastwards(hyperprism.Protocol):
    def on_tick(self):
        self.move_to(60, 0)
""",
    "a.csv": "id,time,x,y\n1,0,0,0\n1,9,0.0002,0\n1,20,0.0001,0\n2,0,0.0003,0\n2,20,0,0\n3,0,0,0.0001\n3,20,0,0\n",
    "b.csv": "id,time,x,y\n1,0,0,0\n1,20,9,0\n2,0,20,0\n2,20,0,0\n",
    **{
        name: "a,b,start,end,w\n"
        + "".join(f"{n % 5},{(n + 1 + n // 5 % k) % 5},{n / 9},{n / 9 + n % 7 / 3},9\n" for n in range(90))
        for name, k in (("met.csv", 4), ("ring.csv", 1))
    },
    "a.tcl": "".join(
        f'$node_({n}) set X_ {n}\n$node_({n}) set Y_ 0\n$ns_ at 0 "$node_({n}) setdest 50 9 1"\n' for n in (0, 1)
    ),
    "act.tcl": "".join(f'$ns_ at 0 "$g({n}) start"\n$ns_ at {30 - 27 * n} "$g({n}) stop"\n' for n in (0, 1)),
    **{
        name: "who,t,u,v,y\n" + "".join(f"{n % 5},{n / 8},{n * k % 7},{n % 11 or ''},{n % 3}\n" for n in range(1, 90))
        for name, k in (("rows.csv", 1), ("test.csv", 3))
    },
}

# Frames are so small that a message has several, and the devices so far apart that some of those are lost.
BASE = {
    "devices": 5, "rounds": 4, "schedule": {"period": 2.0, "train_time": 0.2, "stragglers": 0.2},
    "mobility": {"area": 60, "speed": [5, 10]}, "network.block_rounds": 5,
    "data": {"dataset": "own.py:points", "alpha": 1.0},
    "learning": {"batch_size": 8, "local_steps": 2, "learning_rate": 0.05},
    "wafl.alone": 0, "fedbuff.buffer": 2, "token_gossip": {"spend": 2, "capacity": 3},
    "hyperprism_adaptive.patience": 1.0,
}  # fmt: skip
ROADSIDE = {
    "groups.a.count": 4, "groups.units": {"count": 2, "roadside": True}, "backhaul.cloud": True, "mobility.area": 50,
}  # fmt: skip
GROUP = {"groups.a.count": 3, "groups.b.count": 2}
TRACE = {"mobility.file": "a.csv", "mobility.coordinates": "degrees"}
CONTACTS = {"network.contacts": "met.csv", "network.kind": "contacts", "network.rate": 0.1}
NS2 = {"mobility.file": "a.tcl"}
TABLE = {"data": {"dataset": "rows.csv", "target": "y", "features": ["u", "v"], "missing": "drop"}}
TIMED = {"data": TABLE["data"] | {"time": "t"}}
IMAGES = {"data.dataset": "own.py:images"}
LINE = {"mobility.positions": [[0, 0], [80, 0], [40, 0], [80, 5]], "transport.message_bytes": 9000}
BLOCKS = {"mobility.model": "manhattan", "mobility.block": 20, "radio.buildings": "blocks"}
STEERED = {"learning.algorithm": "steered.py:Eastwards"}
SLOW = {"compute.gflops": 1e-5}
BUSY = {"background.senders": 2, "background.load": 0.05}
SECOND_ORDER = {"federated.optimiser": "adahessian"}
ADAM = {"learning.optimiser": "adam"}
# Broadcasts expire, and uploads meet the deadline, when they are half sent.
CUT_SHORT = {"learning.model": "mlp-100", "schedule": {"lifetime": 0.01, "period": 0.26}, "wafl.beacon": 0.1}
# A message outlasts a reselection counter, and the devices' messages overlap.
LTE = {"radio.standard": "lte-v2x", "transport.message_bytes": 30_000, "event_triggered.threshold": 0, "rounds": 2}
NR = LTE | {"radio.standard": "nr-v2x"}
STEPWISE = {"learning.schedule": "step", "learning.decay_cycles": 1}


def under(model):
    return {"mobility.model": model}


def of(table, context=None, /, **values):
    return {f"{table}.{name}": (value, context or {}) for name, value in values.items()}


# A tuple holds several values, of which the first that the scenario does not have yet is tried.
TRIALS = {
    "seed": (1, {}),
    "devices": (6, {}),
    "rounds": (3, {}),
    **of("network", kind=("ideal", "ns3"), block_rounds=2, graph="ring", density=0.9),
    **of("network", CONTACTS, contacts="ring.csv", rate=0.05, columns={"end": "", "duration": "w"}, time_unit=2),
    **of("network", CONTACTS, sighting=3, one_way=True, ids=[1, 2], max_devices=3, start=1, end=5, idle_timeout=0.1),
    **of("schedule", mode=("rounds", "async"), period=3, train_time=0.4, stragglers=0.6, straggler_slowdown=6),
    **of("schedule", {"transport.message_bytes": 30_000, "server.upload_delay": 1.7}, lifetime=0.002),
    **of("schedule", max_age=0.3, reaction=1.5, policy="network.py:decide"),
    **of("schedule", {"schedule.policy": "network.py:decide"}, arguments={"limit": 1}),
    **of("mobility", model="manhattan", area=70, speed=9, mean_off=60, pause=50, positions=[[0, 0], [1, 1]]),
    **of("mobility", {"mobility.mean_off": 5}, mean_on=3),
    **of("mobility", under("static"), placement="grid", target_density=0.5),
    **of("mobility", under("static") | {"mobility.placement": "road"}, road=[[0, 0], [9, 9]]),
    **of("mobility", under("random-walk"), leg_length=2),
    **of("mobility", under("gauss-markov"), memory=0.1),
    **of("mobility", under("group"), clusters=2, cluster_radius=3),
    **of("mobility", under("manhattan"), block=10, turn_probability=0),
    **of("mobility", under("highway"), lanes=1, lane_width=9),
    **of("mobility", under("ns3::RandomWalk2dMobilityModel"), attributes={"Distance": 9}),
    **of("mobility", under("network.py:walk"), arguments={"gap": 2}),
    **of("mobility", TRACE, coordinates="metres", columns={"x": "y", "y": "x"}, time_unit=2, max_gap=10),
    **of("mobility", NS2, file="b.csv", activity="act.tcl", ids=["1"], max_devices=1, start=4, end=5),
    **of("groups.a", GROUP, count=2, tx_power=3, slowdown=3, data_share=0.9, antenna_height=30, gflops=1e-5),
    **of("groups.a", GROUP, battery=3, roadside=True, mobility={"speed": 20}),
    **of("groups.a", GROUP, propulsion="rotary-wing"),
    **of("groups.a", GROUP | STEERED, top_speed=2),
    **of("steering", STEERED, top_speed=2),
    **of("groups.a", GROUP | SLOW, compute_power=9),
    **of("server", device=1, participation=0.5, upload_delay=0.1),
    **of("server", {"server.participation": 0.5}, sampling="independent"),
    **of("server", LINE | {"network.graph": "ring"}, routing="none", overhear=False),
    **of("server", LINE | {"server.routing": "none"}, timeout=1),
    **of("radio", standard="g", rate=6, tx_power=10, loss="friis", exponent=2.5, reference_loss=40, shadowing=4),
    **of("radio", sensitivity=-75, noise_figure=20, aifsn=7, fading="nakagami"),
    **of("radio", attributes={"ns3::WifiPhy::TxGain": 3}),
    **of("radio", {"radio.tx_power": 0}, carrier_sense=-100),
    **of("radio", {"radio.standard": "n"}, band=5, width=40),
    **of("radio", {"radio.rate": 54}, error_model="nist"),
    **of("radio", {"radio.loss": "two-ray"}, antenna_height=0.1),
    **of("radio", {"radio.loss": "winner-b1"}, clutter_height=1.4),
    **of("radio", {"radio.loss": "range"}, range=20),
    **of("radio", {"radio.loss": "ns3::FriisPropagationLossModel"}, loss_attributes={"SystemLoss": 2}),
    **of("radio", {"radio.fading": "nakagami"}, nakagami_m=1, coherence_time=1),
    **of("radio", {"radio.fading": "log-normal"}, fading_sigma=9),
    **of("radio", {"radio.shadowing": 4}, shadowing_distance=2),
    **of("radio", under("manhattan"), buildings="blocks"),
    **of("radio", LTE, mcs=9, subchannel_size=15, subchannels=4, reservation_period=0.05, keep_probability=0.8),
    **of("radio", LTE, resource_selection="random", retransmissions=1, bler=[[30, 1], [40, 0]]),
    **of("radio", NR | {"radio.reservation_period": 0.002}, congestion_control=True),
    **of("radio", LTE | {"transport.frame_bytes": 64}, in_band_emission=False),
    **of("radio", NR, subcarrier_spacing=30, rsrp_threshold=0),
    **of("radio", BLOCKS, wall_loss=1, indoor_loss=0, street_width=10),
    **of("transport", {"radio.rate": 54}, frame_bytes=64),
    **of("transport", segments=2, repeats=1, parity_frames=2, message_bytes=3000),
    **of("background", {"background.load": 0.05}, senders=2, positions=[[40, 40]]),
    **of("background", BUSY, load=0.2, frame_bytes=2000),
    **of("energy", {"energy.follow_tx_power": False}, sending=2),
    **of("energy", receiving=2, idle=2, battery=3),
    **of("energy", {"radio.tx_power": 23}, follow_tx_power=False),
    **of("compute", gflops=1e-5),
    **of("compute", SLOW, power=9, operations=3e3),
    **of("backhaul", GROUP, cloud=(True, False)),
    **of("backhaul", ROADSIDE, rate=0.001, delay=0.1),
    **of("backhaul", ROADSIDE | {"backhaul.rate": 0.001, "transport.message_bytes": 3000}, buffer=0),
    **of("pcap", devices=[0]),
    **of("pcap", {"pcap.devices": [0]}, rounds=[2]),
    **of("data", dataset="own.py:others", test_share=0.5, validation=0.3, normalise=True, partition="iid", alpha=9),
    **of("data", arrival="time"),
    **of("data", IMAGES, augment=True),
    **of("data", {"data.partition": "shards"}, shards=1),
    **of("data", {"data.partition": "place", "data.regions": 4}, regions=2),
    **of("data", {"data.arrival": "time"}, rate=1),
    **of("data", TABLE, target="who", features="u", owner="who", time="t", missing="mean", test="test.csv"),
    **of("data", TABLE, text="u", missing_values="3"),
    **of("data", TIMED, time_unit=0.5, start=4),
    **of("learning", algorithm=("dpsgd", "hyperprism"), model="mlp-100", weights="weights.pt", learning_rate=0.2),
    **of("learning", batch_size=4, local_steps=3, optimiser="adam", weight_decay=0.1, clip=0.01, warmup_cycles=2),
    **of(
        "learning", weighting="samples", precision="bfloat16", aggregation="median", half_life=0.5, compression="8-bit"
    ),
    **of("learning", {"learning.task": "classification"}, loss="own.py:loss"),
    **of("learning", {"learning.loss": "own.py:loss", "learning.task": "classification"}, task="regression"),
    **of("learning", ADAM, momentum=0.5, beta2=0.5, eps=0.1),
    **of("learning", schedule="cosine"),
    **of("learning", STEPWISE, decay_cycles=2, decay_factor=0.5),
    **of("learning", {"learning.aggregation": "trimmed-mean", "learning.trim": 0.45}, trim=0),
    **of("learning", {"learning.aggregation": "clipped"}, radius=1e-4),
    **of("learning", {"learning.compression": "top-k"}, top_k=0.5),
    **of("learning", {"mobility.area": 110}, mixing="uniform"),
    **of("learning", CUT_SHORT, partial_merge=True),
    **of("learning", shared="*weight"),
    **of("evaluation", every=2, samples=5, local=True, metrics="own.py:confidence"),
    **of("attack", share=0.4),
    **of("attack", {"attack.share": 0.4}, kind="label-flip", scale=3),
    **of("hyperprism", power=3, scale=0.5, hypernetwork_rate=100, order="mix-then-step", drift_gain=0.3),
    **of("hyperprism", {"hyperprism.hypernetwork_rate": 100}, gradient_input=True),
    **of("hyperprism", {"hyperprism.drift_gain": 0.3}, forgetting=0.5),
    **of("mudag", exchanges=3, condition_number=2, second_eigenvalue=0.1, forgetting=0.5),
    **of("adom", condition_number=2, inner_steps=3, smallest_eigenvalue=0.1, largest_eigenvalue=2),
    **of("gradient_tracking", forgetting=0.5),
    **of("quasi_global", momentum=0.5, memory=0.5),
    **of("push_sum", peers=1),
    **of("epidemic", peers=1),
    **of("choco_sgd", consensus_step=0.1, forgetting=0.5),
    **of("federated", local_epochs=2, step_decay=0.5, weighting="equal", optimiser=("adahessian", "sgd")),
    **of("adahessian", SECOND_ORDER, power=0.2, momentum=0.5, memory=0.5, eps=0.5),
    **of("adahessian", SECOND_ORDER | IMAGES | {"learning.model": "own.py:convolution"}, spatial_averaging=False),
    **of("fedprox", mu=0.5),
    **of("feddyn", alpha=0.5),
    **of("feddc", alpha=0.5),
    **of("fedhc", alpha=0.5, drift=False, correction="off"),
    **of("event_triggered", threshold=9),
    **of("event_triggered", {"event_triggered.threshold": 9}, new_neighbours=False),
    **of("cached_dfl", beacon=0.5, cache_size=1, stale_after=0.2),
    **of("wafl", beacon=0.5, coefficient=0.5, alone=2),
    **of("token_gossip", spend=1, capacity=9),
    **of("hyperprism_adaptive", patience=3, target_busy=1e-6),
    **of("hyperprism_assisted", weight=1, broadcasts=2),
    **of("roadside", beacon=0.2, upload_spread=0.1),
    **of("fedasync", mixing=0.2, exponent=2),
    **of("fedbuff", buffer=3, step=2, exponent=2),
    **of("hierfavg", edge_rounds=2),
}

# The settings that are accepted and still change no table, or whose effect another test shows, each with the reason.
# The options --workers, --no-cache and --out are of the same kind: they say how or where a run is carried out.
EXCEPTIONS = {
    "network.engine": "Both engines give the same tables, which tests/radio/test_radio_engines.py checks.",
    "network.recording": "A replay gives the tables of its recording, which tests/front/test_replays.py checks.",
    "network.recorded": "A replay writes it, and refuses any other value than its recording's.",
    "learning.backend": "It says where the numbers are kept, and a GPU may be absent.",
    "data.fallback": "It acts only where MNIST is missing, as in tests/learning/test_data.py.",
    "mobility.format": "It confirms what is detected, and a file of another format is refused.",
    "network.format": "It confirms what is detected, or says it where a file leaves doubt, as in tests/contacts.",
    "evaluation.stop_at": "It ends the loop over the rounds, which a whole run has and these in-process ones lack.",
    "radio.setup": "Its effect is that of the user's code, as in tests/radio/test_radio_manual.py.",
    "radio.setup_library": "The same holds for it.",
    "plugin": "Its settings are the plug-in's own.",
}
