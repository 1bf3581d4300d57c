"""Weight fitting, calibration and evaluation metrics."""
