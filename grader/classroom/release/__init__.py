"""From the instructor's solutions to what students are given."""
