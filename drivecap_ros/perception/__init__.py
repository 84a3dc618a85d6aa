"""Frames in, evidence and apparent motion out."""
