"""Rounds with a server: whom it calls, and the tables that follow from what became of each transfer."""
