"""The C front end: preprocessing, types and lowering to the IR."""
