"""What every layer uses: errors, safe writing, notebooks, and where the lessons are."""
