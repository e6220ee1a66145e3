"""What differs when a launcher such as `accelerate launch` starts several processes."""

import os


def is_first_process() -> bool:
    """Tell whether this is the one process that writes and prints."""
    return not int(os.environ.get("RANK", os.environ.get("LOCAL_RANK", "0")))
