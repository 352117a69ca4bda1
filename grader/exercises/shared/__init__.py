"""Cases, probes and right implementations that more than one lesson uses."""
