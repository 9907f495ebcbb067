"""The sizes that GP code pads to, and the memory that it allows itself."""

import os

from latentmotion.errors import InputError

_ASSUMED_BYTES = 8 * 2**30  # where the system has no sysconf


def padded_rows(n_rows: int) -> int:
    """One of few sizes, so that similar inputs share a compilation: above 512 rows, at most 1/16 more."""
    grain = max(64, 1 << max((n_rows - 1).bit_length() - 5, 0))
    return -(-n_rows // grain) * grain


def check_memory(n_numbers: float, what: str, advice: str) -> None:
    """Refuse work that holds more double-precision numbers than fit in half of this machine's memory."""
    total = (
        os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") if hasattr(os, "sysconf") else _ASSUMED_BYTES
    )
    if 8 * n_numbers > total / 2:
        raise InputError(
            f"{what} needs about {8 * n_numbers / 1e9:,.0f} GB, more than half of this machine's "
            f"{total / 1e9:.0f} GB; {advice}"
        )
