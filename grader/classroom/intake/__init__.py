"""From a download to a folder for each student under submitted/."""
