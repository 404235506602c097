"""MADiff on the warehouse: its cases, inputs, labels and subsets."""
