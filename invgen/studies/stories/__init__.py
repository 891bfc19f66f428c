"""The GGT-NN experiments: bAbI from text, Rule 30 and Turing machines."""
