"""What functions with no body in the program do."""
