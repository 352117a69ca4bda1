"""An instructor's own exercises, in a form that can be given to students and to their code."""
