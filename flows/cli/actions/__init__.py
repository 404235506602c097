"""What each command does. Commands share a module only if they need the same libraries.

A command that runs a flow first refuses the user's mistakes, then opens a Prefect session, and only within it imports
the flow: Prefect takes seconds to start, and reads its environment when it is first imported.
"""
