"""What to know of a dataset before analysing it. It stays short however many samples there are."""
