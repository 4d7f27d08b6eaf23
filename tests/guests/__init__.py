"""Sets up and drives the emulated machines that tests run in."""
