"""The lines that a command prints when its run has ended."""

from hyperprism.analysis.labels import algorithm_label
from hyperprism.analysis.notices import at_chance, nothing_arrived, remedy
from hyperprism.analysis.results import Run
from hyperprism.analysis.scores import headline_scores
from hyperprism.analysis.summary import attackers, stated_size


def result_lines(run: Run) -> list[str]:
    summary = run.summary

    def shown(name: str, form: str) -> str:
        return "not measured" if summary[name] is None else form.format(summary[name])

    density = f"density {shown('mean_density', '{:.3f}')} over {summary['rounds']} rounds"
    if "updates_in_time" in summary:
        density = f"updates in time {shown('updates_in_time', '{:.1%}')} over {summary['rounds']} rounds"
        routes = "computed routes (idealised)" if run.settings["server"]["routing"] == "computed" else ""
        density += f" on {routes}" if routes and run.reader.scenario.network.origin.has_frames else ""
    density += stated_size(run.settings)
    # As the setting spells it, but FedHC keeps its mark.
    name = algorithm_label("fedhc") if summary["algorithm"] == "fedhc" else summary["algorithm"]
    finals = {score: summary[f"final_{score.name}"] for score in headline_scores(summary)}
    scores = [
        f"{score.label} {'not measured' if value is None else score.text(value)}" for score, value in finals.items()
    ]
    scores[0] += " (no better than guessing)" * at_chance(run)
    density += ", and no model arrived" * nothing_arrived(run)
    if spent := summary.get("batteries_spent"):
        learners = sum(run.reader.scenario.role(group) == "device" for group in run.devices["group"])
        density += f", with {learners - spent} of {learners} devices alive at the end"
    lines = [f"{name} on {summary['dataset']}{attackers(run)}: {', '.join(scores)}, {density}"]
    if summary["status"] == "diverged":
        lines = [f"The models diverged in round {summary['diverged_at']}. {remedy(run)}"]
    elif summary["algorithm"] is None:
        lines = [
            f"mean speed: {shown('mean_speed', '{:.2f} m/s')}",
            f"link duration: {shown('link_duration', '{:.1f} s')}",
            f"time between contacts: {shown('time_between_contacts', '{:.1f} s')}",
            f"channel busy ratio: {shown('mean_busy_ratio', '{:.1%}')}",
            f"devices in the largest component: {shown('mean_largest_component', '{:.1%}')}",
            f"{density}, link density {shown('mean_link_density', '{:.3f}')}, "
            f"delivery ratio {shown('mean_delivery_ratio', '{:.3f}')}",
        ]
    return [*lines, f"Results: {run.folder}"]
