"""What a path, a name or an object holds: one table, or a table for each split."""
