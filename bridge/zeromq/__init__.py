"""The link between the two sides: the learner's client, the network's responder, and their keys."""
