"""What reading a scenario needs: the files that it names, and messages about bad settings."""
