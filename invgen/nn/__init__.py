"""Gated graph networks as torch modules. Nothing here depends on the rest of invgen."""
