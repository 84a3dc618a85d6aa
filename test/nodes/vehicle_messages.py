"""Builds message packages that ROS does not come with, from our own definitions of the types that we read.

Prints the folders to put in front of environment variables. The build is kept for the next run.
"""

import hashlib
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from pathlib import Path

from ament_index_python import get_package_prefix

from drivecap_ros.sources.bag import DEFINITIONS

PACKAGES = "can_msgs", "carla_msgs", "autoware_vehicle_msgs"
MANIFEST = """<package format="3">
<name>{name}</name><version>0.0.0</version><description>For tests.</description>
<maintainer email="maintainers@example.invalid">drivecap_ros</maintainer><license>Apache-2.0</license>
<member_of_group>rosidl_interface_packages</member_of_group>
</package>
"""
PROJECT = """cmake_minimum_required(VERSION 3.16)
project({name})
foreach(package ament_cmake rosidl_default_generators {needs})
  find_package(${{package}} REQUIRED)
endforeach()
# The ROS wheels export include folders of the machine that built them.
get_directory_property(imported IMPORTED_TARGETS)
list(FILTER imported INCLUDE REGEX "__rosidl_generator_py$")
set_target_properties(${{imported}} PROPERTIES INTERFACE_INCLUDE_DIRECTORIES "")
rosidl_generate_interfaces({name} {files} DEPENDENCIES {needs})
set_property(TARGET {name}__rosidl_generator_py PROPERTY INTERFACE_INCLUDE_DIRECTORIES "")
ament_package()
"""


def build(name):
    ros = get_package_prefix("rosidl_default_generators")
    files = {
        f"{t.partition('/')[2]}.msg": text for t, text in DEFINITIONS.items() if t.startswith(f"{name}/")
    }
    needs = " ".join(p for p in ("std_msgs", "geometry_msgs") if p in str(files))
    files["CMakeLists.txt"] = PROJECT.format(name=name, files=" ".join(files), needs=needs)
    files["package.xml"] = MANIFEST.format(name=name)
    key = hashlib.sha256(repr((files, ros, sys.version)).encode()).hexdigest()[:8]
    folder = Path(__file__).resolve().parents[2] / "build" / "vehicle_messages" / f"{name}-{key}"
    if not (folder / "done").exists():
        (folder / "msg").mkdir(parents=True, exist_ok=True)
        for file, text in files.items():
            (folder / file).write_text(text)
        environment = {**os.environ, "CMAKE_PREFIX_PATH": os.environ["AMENT_PREFIX_PATH"], "MAKEFLAGS": ""}
        python = Path(ros, "bin", "python")  # the wheels' own, which has the generators' dependencies
        for command in (
            [
                *("cmake", "-S.", "-Bbuild", f"-DCMAKE_INSTALL_PREFIX={folder / 'install'}"),
                *([f"-DPython3_EXECUTABLE={python}"] if python.exists() else []),
            ],
            ["cmake", "--build", "build", "--target", "install"],
        ):
            subprocess.run(command, cwd=folder, env=environment, stdout=sys.stderr, check=True)
        (folder / "done").touch()
    return folder / "install"


if __name__ == "__main__":
    with ThreadPoolExecutor() as pool:
        for prefix in pool.map(build, [name for name in PACKAGES if not find_spec(name)]):
            print(f"AMENT_PREFIX_PATH={prefix}")
            print(f"LD_LIBRARY_PATH={prefix / 'lib'}")
            print(f"PYTHONPATH={next(prefix.rglob('msg/__init__.py')).parents[2]}")
