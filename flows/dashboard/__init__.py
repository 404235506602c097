"""The dashboard: a module for each page, with its template. app.py puts them together.

It shares a process with Prefect's server, so it imports no model, and assesses voyages in a child process.
"""
