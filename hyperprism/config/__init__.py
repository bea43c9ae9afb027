"""From layers of settings to a resolved scenario."""
