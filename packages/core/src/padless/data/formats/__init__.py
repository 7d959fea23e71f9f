"""From the bytes of one file to a table. `detect.read_file` chooses among the formats."""
