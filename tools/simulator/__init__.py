"""Scripted street drives with exact signals and ground-truth labels; see docs/simulator.md."""
