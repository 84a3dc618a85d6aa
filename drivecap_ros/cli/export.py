"""Write a model's graphs as ONNX, or the authors' model.bin in our format."""

from __future__ import annotations

import argparse
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("output", type=Path, metavar="OUTPUT", help="a folder for the .onnx files, or a .safetensors file")
    add("--model", default="grounded", metavar="grounded|PATH", help="the caption model (default: grounded)")
    add("--detector", metavar="NAME", help="the object detector that goes with a grounded model")
    add("--precision", default="fp32", choices=("fp32", "fp16"), help="of the ONNX graphs (default: fp32)")


def run(args: argparse.Namespace) -> None:
    from dataclasses import replace

    from drivecap_ros.captioning.captioner import load_model, open_checkpoint
    from drivecap_ros.drive.errors import DrivecapError
    from drivecap_ros.model.checkpoint import is_ours
    from drivecap_ros.outputs.atomic import staged
    from drivecap_ros.runtime.exporter import Exporter

    checkpoint = open_checkpoint(args.model)
    if is_ours(args.output):
        if is_ours(checkpoint.path):
            raise DrivecapError(f"{checkpoint.path} is in our format already")
        with staged(args.output) as temporary:
            replace(checkpoint, path=temporary).save(checkpoint.load())  # type: ignore[arg-type]
        print(args.output)
        return

    def write(name: str, content: bytes) -> None:
        path = args.output / f"{name}.onnx"
        with staged(path) as temporary:
            temporary.write_bytes(content)
        print(path, flush=True)

    if args.output.suffix == ".onnx" or args.output.is_file():
        raise DrivecapError(f"{args.output}: a model is several graphs, so give a folder")
    args.output.mkdir(parents=True, exist_ok=True)
    load_model(checkpoint, Exporter(args.precision, write), args.detector)
