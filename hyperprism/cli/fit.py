"""`hyperprism fit`: from a log of signal strength to a scenario, a picture and a summary."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import tomli_w

from bridge.contract.transport import Transport
from bridge.support.errors import InputError
from bridge.support.files import write_text
from hyperprism import scenario as scenarios
from hyperprism.cli.fit_picture import draw
from ns3_scenarios.engines.calibration import threshold
from ns3_scenarios.radio.link_budget import expected_range
from ns3_scenarios.radio.measured.channel import Channel, fit_channel
from ns3_scenarios.radio.measured.columns import Measurements
from ns3_scenarios.radio.measured.log import Log, LogOptions, has_positions, read_log
from ns3_scenarios.radio.settings import Radio

HEADING = "# A channel that `hyperprism fit` found in "
# What a user may say of the radio that was measured.
GIVEN = ("standard", "band", "width", "rate", "tx_power", "noise_figure", "error_model")
UNITS = {"exponent": "", "shadowing_distance": " m", "sensitivity": " dBm"}
# ns-3 takes no sensitivity outside these dBm.
SENSITIVITIES = (-101.0, -62.0)
# Readings that have less of their scatter in common than this also hold fast fading or noise.
SLOW = 0.75
# A range of more than so many times the farthest measurement gets a notice.
BEYOND = 1.5
Settings = dict[str, Any]


def fit(file: Path, options: LogOptions, changes: Mapping[str, Any], out: Path, picture: Path | None) -> list[str]:
    picture = picture or out.with_suffix(".png")
    given = _checked(changes, out, picture)
    log, table = read_log(file, options, _radio(given).tx_power)
    if "tx_power" in table.places:
        given = {"tx_power": float(np.median(log.tx_power))} | given
    try:
        channel = fit_channel(log, options.floor)
    except ValueError as error:
        raise table.file.error(str(error)) from None
    _doubt(table, log, channel, options, "tx_power" in given)
    default = _radio(given)
    settings = _settings(table, channel, given | {"tx_power": default.tx_power})
    radio = _radio(settings)
    if (metres := expected_range(radio, radio.tx_power) or 0) > BEYOND * log.metres.max():
        table.file.tell(
            f"the scenario's range is {metres:,.0f} m, but nothing was measured beyond {log.metres.max():,.0f} m. "
            "Longer links are an extrapolation."
        )
    lines = [f"{label:20}{text}" for label, text in _facts(table, log, channel, default).items()]
    notices = [f"Notice: {notice}" for notice in table.file.notices.values()]
    comments = [f"{HEADING}{file.name}.", *(f"# {line}" for line in lines + notices)]
    # A title or a file's name may hold what TOML allows in no comment.
    heading = "".join("".join(filter(str.isprintable, line)) + "\n" for line in comments)
    write_text(out, f"{heading}\n{tomli_w.dumps({'radio': settings})}")
    notices += [f"Notice: {notice}" for notice in draw(log, channel, radio, default, file.name, picture)]
    return [*lines, f"{'Scenario':20}{out}", *[f"{'Picture':20}{picture}"] * picture.is_file(), *notices]


def _checked(changes: Mapping[str, Any], out: Path, picture: Path) -> Settings:
    if out.suffix != ".toml":
        raise InputError(f"--out takes a file that ends in .toml, not {out.name}.")
    if picture.suffix not in (".png", ".pdf"):
        raise InputError(f"--plot takes a file that ends in .png or .pdf, not {picture.name}.")
    if out.exists() and not out.read_bytes().startswith(HEADING.encode()):
        raise InputError(f"{out} exists, and `hyperprism fit` did not write it. Choose another --out.")
    if others := [key for key in changes if key not in [f"radio.{name}" for name in GIVEN]]:
        raise InputError(f"--set takes only radio.{', '.join(GIVEN)} here, and not {others[0]}.")
    return {key.removeprefix("radio."): value for key, value in changes.items()}


def _radio(settings: Settings) -> Radio:
    changes = [(f"radio.{name}", value) for name, value in settings.items()]
    return scenarios.resolve("adhoc50", changes, network_only=True).radio


def _settings(table: Measurements, channel: Channel, given: Settings) -> Settings:
    found: Settings = {name: round(estimate.value, 3) for name, estimate in channel.estimates.items()}
    if not 1 <= found["exponent"] <= 10:
        raise table.file.error(
            f"the exponent comes out at {found['exponent']:.2f}, and the simulator takes 1 to 10. Check the columns. "
            'Near a raised antenna the power does not fall with distance, and --where "distance>20" leaves that out.'
        )
    if not 0 <= found["reference_loss"] <= 200 or found["shadowing"] > 40:
        raise table.file.error(
            f"the loss at 1 m comes out at {found['reference_loss']:.0f} dB, with a scatter of "
            f"{found['shadowing']:.0f} dB, which the simulator does not take. Check the units, and radio.tx_power."
        )
    settings = given | {"loss": "log-distance"} | found
    settings |= {"fading": "log-normal", "coherence_time": 0} if "fading_sigma" in found else {}
    return settings | _receiver(table, settings) if "sensitivity" in found else settings


def _receiver(table: Measurements, settings: Settings) -> Settings:
    """What makes ns-3 receive down to the fitted sensitivity. Its noise may set a higher limit at the radio's rate."""
    wanted, frame_bytes = settings["sensitivity"], Transport().frame_bytes
    changes = {"sensitivity": float(np.clip(wanted, *SENSITIVITIES))}
    radio = _radio(settings | changes)
    if (short := threshold(radio, frame_bytes) - changes["sensitivity"]) > 0.1 and "noise_figure" not in settings:
        # One more dB lets nearly all frames through, and not only half.
        changes["noise_figure"] = round(max(0.0, radio.noise_figure - short - 1), 1)
        table.file.tell(
            f"radio.noise_figure is set to {changes['noise_figure']:g} dB, since noise would otherwise end reception "
            f"at {radio.mbps:g} Mb/s above the fitted sensitivity. If the frames had another rate, set radio.rate."
        )
    if abs((reached := threshold(_radio(settings | changes), frame_bytes)) - wanted) > 0.5:
        advice = " Set a slower radio.rate, or check --offset." if reached > wanted else ""
        table.file.tell(f"the simulated radio receives down to {reached:.1f} dBm, and not {wanted:.1f}.{advice}")
    return changes


def _doubt(table: Measurements, log: Log, channel: Channel, options: LogOptions, has_power: bool) -> None:
    tell, loss, reception, slow = table.file.tell, channel.loss, channel.reception, channel.decorrelation
    if not has_power:
        tell(
            f"the transmit power is taken to be {log.tx_power[0]:g} dBm. With another radio.tx_power the reference "
            "loss differs by as much, and the received powers are the same."
        )
    if options.silent and log.heard.all():
        tell("no reading is one that --silent names.")
    if options.floor is not None and reception.fading_sigma:
        tell("--floor is not used, since the counts of frames show where reception ends.")
    if channel.bend:
        tell(
            "one exponent does not suit all distances: from {0:.0f} m on it is {1:.1f}. Those rows decide the range, "
            'and --where "distance>{0:.0f}" fits them alone.'.format(*channel.bend)
        )
    if channel.silence == "outages":
        tell(
            f"{loss.outages:.0%} of the rows are silent where the fitted channel is well above the floor. They are "
            "taken for outages and not for weak signals, and the scenario has no outages."
        )
    far = log.metres >= np.quantile(log.metres, 0.75)
    measured, predicted = 1 - log.heard[far].mean(), channel.held_out.silent[far].mean()
    if measured - predicted > max(0.1, 1.5 / np.sqrt(len(set(log.place[far])))):
        tell(
            f"of the farthest quarter of the rows, {measured:.0%} are silent where the fit predicts {predicted:.0%}. "
            "The scenario will reach farther than these radios did."
        )
    if channel.silence == "truncated":
        tell(
            f"the readings end at {reception.sensitivity:.1f} dBm, so weaker ones are taken to be missing from the log."
        )
    if log.has_counts and reception.ceiling < 0.97:
        tell(f"{1 - reception.ceiling:.0%} of the frames are lost however strong they are. The scenario loses none so.")
    if slow and not has_positions(table):
        tell("without positions, the decorrelation distance assumes that the ends move straight apart or together.")
    if slow and slow.slow_share < SLOW:
        tell(
            f"of the scatter, {loss.shadowing * slow.slow_share**0.5:.1f} dB changes slowly and "
            f"{loss.shadowing * (1 - slow.slow_share) ** 0.5:.1f} dB from one reading to the next. The scenario has "
            'both as shadowing. If the second is fading, give it to radio.fading_sigma, with fading = "log-normal".'
        )


def _facts(table: Measurements, log: Log, channel: Channel, default: Radio) -> dict[str, str]:
    heard, held = log.heard, channel.held_out
    facts = {
        "Columns": ", ".join(f"{role} = {table.titles[place]!r}" for role, place in table.places.items()),
        "Rows": f"{len(log):,} from {log.metres.min():,.1f} to {log.metres.max():,.1f} m, {(~heard).sum():,} silent",
    }
    if not channel.reception.fading_sigma:
        facts["Floor"] = f"{channel.reception.sensitivity:.1f} dBm"
    for name, (value, low, high) in channel.estimates.items():
        facts[name] = f"{value:.2f}{UNITS.get(name, ' dB')} (95% interval {low:.2f} to {high:.2f})"
    if not channel.decorrelation:
        facts["shadowing_distance"] = "not fitted: it needs a moving link whose successive readings are alike"
    if "sensitivity" not in channel.estimates:
        facts["sensitivity"] = "not fitted: it needs counts of frames sent and received, down to where they are lost"
    power, _ = channel.reception.powers(log)
    unfitted = log.tx_power - default.loss_at_one_metre - 10 * default.exponent * np.log10(np.maximum(log.metres, 1))
    ours, theirs = (np.sqrt(np.mean((each - power)[heard] ** 2)) for each in (held.power, unfitted))
    facts["Held-out RMSE"] = (
        f"{ours:.1f} dB over {channel.blocks} blocks, against {theirs:.1f} dB for the default channel"
    )
    if not heard.all():
        facts["Held-out silence"] = (
            f"{held.silent.mean():.1%} of the rows predicted, and {1 - heard.mean():.1%} measured"
        )
    if log.has_counts:
        error = np.abs(held.delivery - (shares := log.received / log.sent)).mean()
        facts["Held-out delivery"] = (
            f"{held.delivery.mean():.1%} predicted, {shares.mean():.1%} measured, mean absolute error {error:.2f}"
        )
    return facts
