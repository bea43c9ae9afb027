"""Which settings of the network side can act, given the choices that a scenario makes."""

from collections.abc import Iterator

from bridge.contract.plan import Plan
from bridge.support.conditions import Condition, either, owned
from ns3_scenarios.mobility import registry
from ns3_scenarios.mobility.settings import Mobility
from ns3_scenarios.radio.attributes import ALSO_SET_BY
from ns3_scenarios.radio.loss_models import LOSSES, TYPE_ID_SETTINGS, has_memory
from ns3_scenarios.radio.propagation import FADING, names_a_file
from ns3_scenarios.radio.settings import Radio
from ns3_scenarios.radio.sidelink import Sidelink
from ns3_scenarios.radio.standards import SIDELINKS
from ns3_scenarios.radio.transceiver import Transceiver
from ns3_scenarios.settings import Group, NetworkSettings

RADIO = 'network.kind = "ns3"'
FRAMES = 'network.kind = "ns3" or "contacts"'
POSITIONS = 'positions, which network.kind = "contacts" lacks'
OF_CONTACTS = "contacts rate format columns time_unit sighting one_way ids max_devices start end idle_timeout"
INHERITED = "one of the groups to have no value of its own"
STEERED = "a protocol as learning.algorithm whose file steers devices"
# Maps show these on ideal links too.
GEOMETRY = ("buildings", "street_width", "antenna_height")


def of_network(settings: NetworkSettings) -> Iterator[Condition]:
    network, schedule, radio = settings.network, settings.schedule, settings.network.origin.simulated
    members = settings.members()
    yield Condition("network.recording network.recorded", 'network.kind = "replay"', network.source.recorded)
    yield Condition("network.graph network.density", 'network.kind = "ideal"', not network.origin.has_frames)
    traced = " ".join(f"network.{name}" for name in OF_CONTACTS.split())
    yield Condition(traced, 'network.kind = "contacts"', network.origin.traced)
    placed = " ".join(f"radio.{name}" for name in GEOMETRY)
    yield Condition(f"mobility steering {placed}", POSITIONS, settings.has_positions)
    for name, _, _ in members if settings.groups else ():
        yield Condition("mobility antenna_height top_speed", POSITIONS, settings.has_positions, name)
    yield Condition("network.density", 'network.graph = "random"', network.graph == "random")
    on_air = " ".join(f"radio.{name}" for name in Radio.model_fields if name not in GEOMETRY)
    yield Condition(f"{on_air} network.block_rounds network.engine compute.power energy pcap", RADIO, radio)
    framing = "transport.frame_bytes transport.repeats transport.parity_frames"
    yield Condition(framing, FRAMES, network.origin.has_frames)
    yield Condition("background", RADIO, radio)
    yield Condition("energy.battery pcap.devices", RADIO, radio, notable=True)
    in_blocks = not (settings.has_batteries or has_memory(settings.radio))
    yield Condition("network.block_rounds", "no energy.battery, and a radio.loss without a memory", in_blocks)
    yield Condition("pcap", "pcap.devices", settings.pcap.devices)
    yield Condition("schedule.straggler_slowdown", "schedule.stragglers above 0", schedule.stragglers)
    yield Condition("schedule.arguments", "schedule.policy", schedule.policy)
    untimed = settings.backhaul.cloud or any(settings.gflops(name) is None for name, _, _ in members)
    yield Condition("schedule.train_time", "a device without a speed from compute.gflops or its groups", untimed)
    yield Condition("compute.power compute.operations", "compute.gflops, or groups with a speed", settings.has_speeds)
    yield Condition("background", "background.senders or background.positions", settings.background.count)
    yield Condition("background.senders", "no background.positions", not settings.background.positions)
    yield from _of_technology(settings.radio)
    yield from _of_propagation(settings)
    yield from _of_mobility(settings)
    yield from _of_groups(settings)


def of_traffic(settings: NetworkSettings, plan: Plan) -> Iterator[Condition]:
    """Those that depend on what the learner sends."""
    server, radio, pattern = settings.server, settings.network.origin.simulated, plan.exchanges[0].pattern
    free = not plan.in_step or settings.schedule.mode == "rounds" or "mode" not in settings.schedule.model_fields_set
    yield Condition("schedule.mode", 'a learning.algorithm that can run in "async" mode', free, notable=True)
    yield Condition(
        "schedule.reaction backhaul.rate backhaul.delay backhaul.buffer",
        "a protocol as learning.algorithm",
        plan.closed_loop,
    )
    yield Condition("steering", STEERED, plan.steers)
    for name, _, _ in settings.members() if settings.groups else ():
        yield Condition("top_speed", STEERED, plan.steers, name)
    yield Condition("backhaul", "backhaul.cloud, or groups of roadside units", settings.has_backhaul)
    yield Condition(
        "network.block_rounds pcap", "a learning.algorithm that is no protocol", not plan.closed_loop, notable=True
    )
    yield Condition(
        "schedule.policy",
        "a learning.algorithm that is no protocol and broadcasts",
        pattern == "broadcast",
        notable=True,
    )
    yield Condition(
        "transport.repeats transport.parity_frames transport.message_bytes network.rate",
        "a learning.algorithm that sends messages",
        pattern != "none",
    )
    yield Condition(
        "transport.repeats transport.parity_frames",
        "a learning.algorithm without a server",
        not plan.served,
        notable=True,
    )
    # It also bounds the wait before sending, and the cycle of a device that trains for longer than a period.
    queued = pattern != "none"
    yield Condition(
        "schedule.lifetime",
        "a learning.algorithm that sends messages",
        queued or settings.has_speeds or settings.has_batteries,
    )
    yield Condition("server", "a learning.algorithm with a server", plan.served)
    yield Condition("server.sampling", "server.participation below 1", server.participation < 1)
    yield Condition("server.overhear server.timeout", RADIO, radio)
    yield Condition("server.routing", f'{RADIO} for "olsr" and "aodv"', radio or server.routing in ("computed", "none"))


def _of_technology(radio: Radio) -> Iterator[Condition]:
    wifi, sidelink = "an 802.11 radio.standard", either("radio.standard", SIDELINKS)
    yield Condition("radio.error_model radio.aifsn network.engine network.block_rounds", wifi, not radio.is_sidelink)
    yield Condition(
        "radio.rate radio.carrier_sense radio.attributes radio.setup pcap", wifi, not radio.is_sidelink, notable=True
    )
    own = " ".join(f"radio.{name}" for name in Sidelink.model_fields if name not in Transceiver.model_fields)
    yield Condition(own, sidelink, radio.is_sidelink)
    yield Condition("radio.subcarrier_spacing", 'radio.standard = "nr-v2x"', radio.is_nr)
    yield Condition(
        "radio.rsrp_threshold", 'radio.resource_selection = "sensing"', radio.resource_selection == "sensing"
    )


def _of_propagation(settings: NetworkSettings) -> Iterator[Condition]:
    radio, members = settings.radio, settings.members()
    models = {name: model.settings for name, model in LOSSES.items()} | {"ns3::...": TYPE_ID_SETTINGS}
    chosen = radio.model.settings if radio.model else TYPE_ID_SETTINGS
    for condition in owned("radio.loss", models, chosen * settings.network.origin.simulated, "radio."):
        if condition.settings == "radio.antenna_height":
            raised = any(group.antenna_height is not None for _, group, _ in members)
            needs = f"{RADIO} and {condition.needs}, or groups with a height of their own"
            condition = Condition(condition.settings, needs, condition.holds or raised)
        yield condition
    yield Condition("radio.coherence_time", "radio.fading", radio.fading != "none")
    yield from owned("radio.fading", FADING, FADING.get(radio.fading, ()), "radio.")
    yield Condition("radio.shadowing_distance", "radio.shadowing above 0", radio.shadowing)
    yield Condition("radio.wall_loss radio.indoor_loss", "radio.buildings", radio.buildings != "none")
    yield Condition("radio.street_width", 'radio.buildings = "blocks"', radio.buildings == "blocks")
    placed = radio.buildings != "blocks" or any(mobility.model == "manhattan" for _, _, mobility in members)
    yield Condition("radio.buildings", 'mobility.model = "manhattan" for "blocks"', placed, notable=True)
    yield Condition("radio.setup_library", "radio.setup", radio.setup)
    for attribute, name in ALSO_SET_BY.items():
        yield Condition(f"radio.{name}", f"radio.attributes without {attribute}", attribute not in radio.attributes)


def _of_mobility(settings: NetworkSettings) -> Iterator[Condition]:
    """A setting of the scenario's `[mobility]` acts if it does for any group that takes it from there."""
    members = settings.members()
    found = [(name, group, list(_of_model(group, mobility))) for name, group, mobility in members]
    for name, _, conditions in found if settings.groups else ():
        yield from (condition._replace(group=name) for condition in conditions)
    # Background senders stand in the scenario's area, and its model says where roadside units stand.
    exempt = {"mobility.model", "mobility.area", "mobility.positions"} if settings.background.senders else set()
    exempt |= {"mobility.model"} if any(group.roadside for _, group, _ in members) else set()
    for name in Mobility.model_fields:
        takers = [conditions for _, group, conditions in found if name not in group.own_mobility]
        if (key := f"mobility.{name}") not in exempt:
            yield Condition(key, INHERITED, takers)
            for alike in zip(*([each for each in own if each.settings == key] for own in takers), strict=True):
                yield alike[0]._replace(holds=any(each.holds for each in alike))
    scaled = any(mobility.fills_area and "area" not in group.own_mobility for _, group, mobility in members)
    yield Condition("mobility.target_density", RADIO, settings.network.origin.simulated)
    yield Condition("mobility.target_density", "a mobility.model that fills the scenario's mobility.area", scaled)
    mapped = names_a_file(settings.radio.buildings)
    yield Condition(
        "mobility.target_density", "no file in radio.buildings, since a map is not scaled", not mapped, notable=True
    )


def _of_model(group: Group, mobility: Mobility) -> Iterator[Condition]:
    models = {name: model.settings.split() for name, model in (registry.MODELS | registry.OTHERS).items()}
    yield from owned("mobility.model", models, registry.find(mobility.model).settings.split(), "mobility.")
    static, placement = mobility.model == "static", None if mobility.positions else mobility.placement
    yield Condition("mobility.placement", "no mobility.positions", not static or placement)
    yield Condition(
        "mobility.area",
        "no mobility.positions or mobility.road",
        not static or (placement and not (placement == "road" and mobility.road)),
    )
    yield Condition("mobility.road", 'mobility.placement = "road"', placement == "road")
    yield Condition(
        "mobility.block", 'mobility.placement = "crossings" if devices stand', not static or placement == "crossings"
    )
    yield Condition("mobility.mean_on", "mobility.mean_off above 0", mobility.mean_off)
    yield Condition("mobility.max_devices", "groups without a count", not group.count)


def _of_groups(settings: NetworkSettings) -> Iterator[Condition]:
    members, radio = settings.members(), settings.network.origin.simulated
    vehicles = [(name, group) for name, group, _ in members if not group.roadside]
    elsewhere = settings.background.count or settings.mobility.target_density
    yield Condition("radio.tx_power", INHERITED, elsewhere or any(group.tx_power is None for _, group, _ in members))
    yield Condition("steering.top_speed", INHERITED, any(group.top_speed is None for _, group, _ in members))
    yield Condition("compute.gflops", INHERITED, any(group.gflops is None for _, group in vehicles))
    yield Condition("energy.battery", INHERITED, any(group.battery is None for _, group in vehicles))
    computing = [group for name, group in vehicles if settings.gflops(name)]
    yield Condition(
        "compute.power", INHERITED, not computing or any(group.compute_power is None for group in computing)
    )
    for name, _, _ in members if settings.groups else ():
        yield Condition("tx_power compute_power propulsion", RADIO, radio, name)
        yield Condition("battery", RADIO, radio, name, notable=True)
        yield Condition("compute_power", "a speed from compute.gflops or its groups", settings.gflops(name), name)
