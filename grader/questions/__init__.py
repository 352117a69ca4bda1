"""Generated questions: a function of one sequence, to be batched under some convention."""
