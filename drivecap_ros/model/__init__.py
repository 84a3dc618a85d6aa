"""Torch modules, vocabulary and checkpoints."""
