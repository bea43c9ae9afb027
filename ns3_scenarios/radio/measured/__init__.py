"""A channel from a log of signal strength on hardware, for `hyperprism fit`."""
