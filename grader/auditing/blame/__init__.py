"""From a difference to the submodule and the cause behind it."""
