"""The three sources of reports, behind one interface: the ns-3 radio, a recording, and ideal links."""
