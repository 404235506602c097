"""MADiff on the warehouse: samples, training and forecasts."""
