"""The order of the steps: Prefect flows, the command line and the demo."""
