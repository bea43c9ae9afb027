"""What the words on a page mean, for a reader who has no manual at hand."""

OUT_OF_RANGE = "out of range"
CAUSES = {
    OUT_OF_RANGE: "The receiver was not in range of the sender when it sent.",
    "weak": "The receiver was in range, or was the destination, and the signal was too weak with no other on the air. "
    "On a contact trace, the contact ended or lost a frame.",
    "collision": "The signal was strong enough, but overlapped another one.",
    "half-duplex": "It came while the receiver was transmitting.",
    "expired": "The message's time ran out before all of it was sent.",
    "off": "The sender or the receiver was absent.",
    "no-route": "There was no path to or from the server.",
}
GENERAL = {
    "device": "A node of the network. It moves, holds its own training data, and trains its own model.",
    "round": "A window of simulated time, in which a device usually trains, sends and merges once.",
    "message": "What a device sends, usually its model. On the radio it is cut into frames (packets).",
    "delivery": "The complete arrival of one message at one receiver.",
    "in range": "A pair is in range if at least half of its frames would get through on a quiet channel, or if a "
    "contact trace says so.",
    "ideal links": "A graph without loss or delay in place of the radio. Its links do not depend on the positions.",
    "scenario": "The settings of one simulation.",
    "seed": "The number that decides every random draw of a run. Another seed gives another result.",
    "delivery trace": "All that happened on the radio in a run. A study's runs that have the same traffic share one.",
    "point": "A percentage point. From 80% to 82% is 2 points.",
    "95% interval": "The range, often given as ±, in which the true mean lies. About one in 20 misses it.",
    "paired seeds": "Runs with the same seed are compared with each other, so that the luck they share cancels.",
}


def general(*without: str) -> dict[str, str]:
    return {term: meaning for term, meaning in GENERAL.items() if term not in without}
