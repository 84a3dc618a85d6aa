"""The drivecap command."""
