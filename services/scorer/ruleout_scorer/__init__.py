"""Turn tested hypotheses into a verdict with a calibrated confidence."""
