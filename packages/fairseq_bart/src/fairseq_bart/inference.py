"""Open a trained model on the device that the user asked for."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from fairseq_bart.sources import Source
from padless.allocator import keep_freed_memory
from padless.devices.diagnosis import diagnosed
from padless.devices.placement import choose_placement

if TYPE_CHECKING:
    from fairseq_bart.model import Bart


@contextmanager
def opened(source: Source, device: str) -> Iterator["Bart"]:
    """Within the block, a failure with a known set-up cause gets doctor's diagnosis."""
    placement = choose_placement(device, None, "fp32", "fairseq_bart")
    keep_freed_memory()
    with diagnosed("fairseq_bart"):
        from fairseq_bart.model import load_bart
        from fairseq_bart.world import select_device

        yield load_bart(source, select_device(placement))
