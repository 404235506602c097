"""The steps: read, validate, store, build samples, train, forecast, report."""
