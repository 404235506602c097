"""What both diffusion models share: the diffusion, training, calibration and storage."""
