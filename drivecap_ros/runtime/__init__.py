"""Runs fixed-shape graphs on torch or OpenVINO, and caches what it compiles."""
