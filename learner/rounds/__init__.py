"""Training and scoring, one report at a time."""
