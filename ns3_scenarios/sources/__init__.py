"""The sources of reports, behind one interface: the ns-3 radio, a recording, ideal links, and a contact trace."""
