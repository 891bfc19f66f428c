"""What each instruction does to a symbolic state, and what must be shown of it."""
