import re
from pathlib import Path

from setuptools import find_packages, setup

HERE = Path(__file__).parent
VERSION = re.findall(r'__version__ = "(.+)"', (HERE / "mlagents_tf/__init__.py").read_text("utf-8"))[0]

setup(
    name="mlagents_tf",
    version=VERSION,
    description="A fast TensorFlow graph-mode trainer for Unity ML-Agents: recurrent SAC and PPO",
    long_description=(HERE / "README.md").read_text("utf-8"),
    long_description_content_type="text/markdown",
    packages=find_packages(include=["mlagents_tf", "mlagents_tf.*"]),
    package_data={"": ["py.typed", "*.html", "*.css"]},
    python_requires=">=3.11",
    install_requires=[
        # Capped on purpose: each release takes more away from tf.compat.v1.
        "tensorflow>=2.22,<2.23",
        "numpy>=1.26,<2.6",  # TensorFlow 2.22 fails at import with 2.6.
        "pyyaml>=6",
        "h5py>=3.11",
        "tf2onnx>=1.17,<2",
        "onnx>=1.16",
        "onnxruntime>=1.18",
        "grpcio>=1.60",
        "hpack>=4.1,<5",
        "protobuf>=6.31",
        "pillow>=10",
        "pydantic>=2.7,<3",
        "rich>=13",
        "tensorboard>=2.18",
        "scipy>=1.15",
        "matplotlib>=3.8",
        "jinja2>=3.1",
        "google-crc32c>=1.5",
        "filelock>=3.13",
        "psutil>=5.9",
        "isal>=1.6",
        "tenacity>=9",
        'pywin32>=308; sys_platform == "win32"',
        'distlib>=0.3.9; sys_platform == "win32"',
    ],
    extras_require={
        "gym": ["gymnasium>=1.1"],
        "gpu": ['tensorflow[and-cuda]>=2.22,<2.23; sys_platform == "linux"'],
        "ray": ["ray>=2.40"],
        "dev": [
            "pytest",
            "pytest-xdist",
            "hypothesis",
            "h2",
            "ruff",
            "mypy",
            "import-linter",
            "types-PyYAML",
            "types-protobuf",
            "types-psutil",
            "build",
            "ray>=2.40",
            "gymnasium>=1.1",
            "optuna>=4",
        ],
    },
    entry_points={"console_scripts": ["mlagents-tf = mlagents_tf.cli.main:main"]},
)
