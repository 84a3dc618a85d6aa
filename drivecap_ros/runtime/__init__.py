"""Runs fixed-shape graphs on torch, OpenVINO or TensorRT, and caches what it compiles."""
