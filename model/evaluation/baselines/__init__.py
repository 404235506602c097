"""The methods that every score stands beside. They learn from the model's own samples, less imagery and text."""
