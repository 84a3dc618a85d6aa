"""Many drives at once: batches, the event store and search."""
