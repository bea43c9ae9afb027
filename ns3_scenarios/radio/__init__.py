"""The radio on paper: its settings, standards, loss models, airtime and link budget. Nothing here loads ns-3."""
