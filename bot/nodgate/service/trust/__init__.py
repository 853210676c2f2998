"""What runs unasked: grants, budgets, levels, pauses."""
