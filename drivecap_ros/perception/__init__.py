"""Evidence and apparent motion from camera frames."""
