"""Joins a Ray cluster, or starts one that keeps to this machine."""

from __future__ import annotations

import logging
import os
import secrets
import signal
import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib import import_module
from typing import Any
from urllib.parse import urlsplit

from drivecap_ros.drive.errors import DrivecapError, first_line

_CONNECT_SECONDS = 10


@contextmanager
def connected(address: str, workers: int | None = None) -> Iterator[Any]:
    """The `ray` module, connected to a cluster. `local` starts one that nothing else can reach."""
    environment = {"RAY_USAGE_STATS_ENABLED": "0"}
    if address == "local":
        environment |= {
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # despite its name, keeps Ray on loopback on Linux too
            "RAY_AUTH_MODE": "token",  # or any user of this machine could run code as us
            "RAY_AUTH_TOKEN": secrets.token_hex(32),
        }
    with ExitStack() as stack:
        stack.callback(os.environ.update, dict(os.environ))
        stack.callback(os.environ.clear)
        os.environ.update(environment)
        import ray

        settings: dict[str, Any] = {"logging_level": logging.ERROR, "log_to_driver": False}
        if address == "local":
            if not ray.util.get_node_ip_address().startswith(("127.", "::1")):
                raise DrivecapError("Ray was imported before, and would listen on the network")
            # Even with the dashboard and the statistics off, this process asks clouds' metadata services
            # where it runs. Ray has no setting to leave it out.
            node = import_module("ray._private.node").Node
            stack.callback(setattr, node, "start_api_server", node.start_api_server)
            node.start_api_server = lambda *_, **__: None
            settings |= {"num_cpus": workers, "include_dashboard": False, "object_store_memory": 256 << 20}
        stack.callback(ray.shutdown)
        on_termination = signal.getsignal(signal.SIGTERM)
        try:
            if address not in ("auto", "local"):  # Ray would go on trying for minutes
                place = urlsplit(f"//{address.removeprefix('ray://')}")
                if not (place.hostname and place.port):
                    raise ValueError("give auto, local or HOST:PORT")
                socket.create_connection((place.hostname, place.port), _CONNECT_SECONDS).close()
            ray.init(address, **settings)
        except Exception as error:  # it raises all kinds, down to a bare Exception
            raise DrivecapError(f"cannot use the Ray cluster '{address}': {first_line(error)}") from error
        signal.signal(signal.SIGTERM, on_termination)  # Ray's handler would exit with another status
        yield ray
