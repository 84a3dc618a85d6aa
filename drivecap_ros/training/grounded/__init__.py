"""Training the grounded model."""
