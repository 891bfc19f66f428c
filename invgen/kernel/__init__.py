"""The rules that a proof rests on."""
