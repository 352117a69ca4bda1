"""What one submission may use. docs/grading.md states each of these."""

import os
from dataclasses import dataclass

MB = 10**6


@dataclass(frozen=True)
class RunLimits:
    # Seconds are those spent computing or asleep, and not those spent waiting for a core.
    cell_seconds: float = 30
    check_seconds: float = 10
    notebook_seconds: float = 600
    stops: int = 40
    memory_mb: int = 2000
    processes: int = max(32, 2 * (os.cpu_count() or 1))  # a Pool starts one for each core
    threads: int = max(256, 4 * (os.cpu_count() or 1))
    written_mb: int = 200
    written_files: int = 5000
    cell_characters: int = 20_000
    cell_image_bytes: int = 2 * MB
    result_bytes: int = 100 * MB
