"""A folder on the path of every Python that a confined notebook starts."""
