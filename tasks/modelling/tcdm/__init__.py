"""TCDM on the warehouse: its cases, inputs and labels."""
