"""The checked interpreter and the search for failing runs."""
