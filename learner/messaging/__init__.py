"""What messages hold, and which of them each merge uses."""
