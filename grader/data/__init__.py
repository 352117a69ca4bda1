"""The course's two data sets, loaded offline."""
