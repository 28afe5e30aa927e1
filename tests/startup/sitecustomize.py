"""Python runs this first in each process that a test starts. It saves seconds in every one."""

import gc
import sys


class NoTorch:
    """Only the tests' oracles need PyTorch, but tensorboardX imports it wherever it is found."""

    @staticmethod
    def find_spec(name, path, target=None):
        if name == "torch":
            raise ModuleNotFoundError("No module named 'torch'", name=name)


sys.meta_path.insert(0, NoTorch)
gc.set_threshold(100_000)  # As in conftest.py.
