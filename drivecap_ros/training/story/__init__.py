"""Data sets, losses and scores for story models."""
