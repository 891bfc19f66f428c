"""The rules by which a symbolic state satisfies a formula."""
