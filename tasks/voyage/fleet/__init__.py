"""The ships that each live run assesses: what is stored of them, their assessments, and what people are told."""
