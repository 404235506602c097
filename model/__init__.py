"""The mathematics. Imports no other Cyclane folder, so it runs on a bare GPU host."""
