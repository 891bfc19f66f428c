"""The gated graph transformer (Johnson 2017): it reads sentences and builds and edits a graph."""
