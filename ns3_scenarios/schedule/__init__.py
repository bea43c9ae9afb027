"""When the devices send and to whom, and whether the channel can carry it."""
