"""The `cyclane` command.

planners.py, operators.py, engineers.py and modellers.py declare the commands with their options and help, and import
nothing heavy. Each command's body imports the one module of `actions` that does its work, so that no command waits for
another's libraries.
"""
