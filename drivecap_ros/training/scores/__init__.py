"""What `drivecap evaluate` measures, each beside a trivial baseline."""
