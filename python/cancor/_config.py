"""What is in use, and the link to threadpoolctl."""

import threadpoolctl

from cancor._native import AVAILABLE, core


class Config(dict[str, str | int]):
    """The facts that `show_config` prints."""

    def _ipython_display_(self) -> None:
        """Show nothing in a notebook: the facts have just been printed."""


def show_config() -> Config:
    """Print the version, Eigen, compiler, instruction set and threads, and return them."""
    config = Config(
        version=core.version,
        eigen=core.eigen,
        compiler=core.compiler,
        instruction_set=core.instruction_set,
        threads=core.default_threads(),
    )
    for name, value in config.items():
        print(f"{name.replace('_', ' ')}: {value}")
    if core.instruction_set != AVAILABLE[-1]:
        print("(CANCOR_ISA caps the instruction set)")
    return config


class _Controller(threadpoolctl.LibController):  # type: ignore[misc]
    user_api = "cancor"
    internal_api = "cancor"
    filename_prefixes = ("_cancor_",)
    check_symbols = ("cancor_get_num_threads",)

    def get_num_threads(self) -> int:
        return int(self.dynlib.cancor_get_num_threads())

    def set_num_threads(self, num_threads: int) -> None:
        self.dynlib.cancor_set_num_threads(num_threads)

    def get_version(self) -> str:
        return core.version


threadpoolctl.register(_Controller)
