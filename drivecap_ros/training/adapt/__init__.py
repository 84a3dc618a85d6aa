"""Training the adapt model."""
