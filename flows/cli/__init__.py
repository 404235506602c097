"""The `cyclane` command. Commands import what they need when run, to keep start-up short."""
