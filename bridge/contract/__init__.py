"""What the two sides agree on: the plan, the reports, their rules, and their form on the wire and on disk."""
