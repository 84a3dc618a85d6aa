"""Installs the Python part alone: the `drivecap` command, the API and the weights. colcon adds the rest."""

from pathlib import Path
from xml.etree import ElementTree

from setuptools import find_packages, setup

manifest = ElementTree.parse(Path(__file__).with_name("package.xml"))
models = [path.as_posix().replace("/", ".") for path in Path("models").glob("**/")]
onnx = ["onnx>=1.17", "onnxruntime>=1.20"]
train = [
    "accelerate>=1.0",
    "h5py>=3",
    "pycocoevalcap>=1.2",
    "pydantic>=2",
    "ruamel.yaml>=0.18",
    "tensorboard>=2.16",
]
x86_linux = "sys_platform == 'linux' and platform_machine == 'x86_64'"

setup(
    name=manifest.findtext("name"),
    version=manifest.findtext("version"),
    description=manifest.findtext("description"),
    license=manifest.findtext("license"),
    python_requires=">=3.10",
    packages=[
        *find_packages(include=["drivecap_ros*"]),
        *(f"drivecap_ros.{name}" for name in (*models, "definitions")),
    ],
    package_dir={"drivecap_ros.models": "models", "drivecap_ros.definitions": "msg"},
    package_data={"": ["*.*"]},
    entry_points={"console_scripts": ["drivecap = drivecap_ros.cli.main:main"]},
    install_requires=[
        "av>=14",
        "backports.zstd>=1; python_version < '3.14'",
        "charset-normalizer>=3",
        "filelock>=3.12",
        "gpxpy>=1.6",
        "huggingface_hub>=0.30",
        "jinja2>=3.1",
        "lz4>=4",
        "nncf>=2.16",
        "numpy>=1.26",
        "opencv-python-headless>=4.9",
        "openvino>=2025.4",
        "pillow>=10.1",
        "pyyaml>=6",
        "rosbags>=0.11,<0.12",  # outputs/ reaches into its writer
        "rosbags-image>=0.10",
        "safetensors>=0.4",
        "timm>=1.0",
        "tokenizers>=0.21",
        "torch>=2.6,<2.17",  # graphs are made by its tracer, which is on its way out
        "torchvision>=0.21",
        "tabulate>=0.9",
        "tqdm>=4.60",
        "transformers>=4.50",
    ],
    extras_require={
        "can": ["cantools>=39"],
        "onnx": onnx,
        "tensorrt": [*onnx, "tensorrt>=10.3"],
        "train": train,
        "story": train,  # to train a story model; telling a story needs no extra
        # From 26, pyarrow fails on Jazzy's NumPy 1.26 without saying that it needs NumPy 2.
        "search": ["duckdb>=1.1", "pyarrow>=15", "pyarrow<26; python_version < '3.13'"],
        "ray": ["ray>=2.52"],
        "dev": [
            *onnx,
            "hypothesis>=6.100",
            "import-linter>=2.5",
            "mypy>=1.10",
            "num2words>=0.5",  # for the model that benchmarks/files.py compares with
            "playwright>=1.45",
            "psutil>=5.9",
            "pytest>=8.4",
            "pytest-xdist>=3.6",
            "ruff>=0.6",
            # TensorRT-RTX builds engines without a GPU.
            *(f"tensorrt-rtx-cu13-{part}>=1.7; {x86_linux}" for part in ("libs", "bindings")),
            "types-PyYAML",
        ],
    },
)
