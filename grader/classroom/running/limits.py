"""What one submission may use. docs/instructors.md states each of these."""

from dataclasses import dataclass

MB = 10**6


@dataclass(frozen=True)
class RunLimits:
    # Seconds are those spent computing or asleep, never those spent waiting for a core.
    cell_seconds: float = 30
    check_seconds: float = 10
    notebook_seconds: float = 600
    stops: int = 40
    memory_bytes: int = 2000 * MB
    processes: int = 32
    threads: int = 256
    written_bytes: int = 200 * MB
    written_files: int = 5000
    cell_characters: int = 20_000
    cell_image_bytes: int = 2 * MB
    result_bytes: int = 100 * MB
