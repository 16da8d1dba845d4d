"""What cells mean: numbers, dates, categories, labels, and the names of columns."""
