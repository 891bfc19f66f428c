"""A generated client that calls a library's public functions in sequence, as a careful caller would."""
