"""Installs the top-level scripts/ and prepare/ inside the package, so that they exist only once."""

from setuptools import find_packages, setup

BUNDLED = {"pyjanus.scripts": "scripts", "pyjanus.prepare": "prepare"}

setup(
    packages=[*find_packages(include=["pyjanus", "pyjanus.*"]), *BUNDLED],
    package_dir=BUNDLED,
    package_data={"pyjanus": ["py.typed", "*.pyi"], "pyjanus.tcl": ["*.tcl"], **{name: ["*"] for name in BUNDLED}},
)
