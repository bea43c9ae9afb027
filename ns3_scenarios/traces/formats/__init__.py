"""One module for each trace format. `registry.py` in the parent package lists them."""
