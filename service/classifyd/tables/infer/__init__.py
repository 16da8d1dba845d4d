"""What can be told about a table from its cells: the kinds of its columns, and advice."""
