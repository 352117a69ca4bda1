"""The `mindthepad` command."""
