"""What every package needs: errors, files, seeds, settings, plug-ins and processes."""
