"""Leave-one-out and leave-one-group-out, from the draws of one fit."""
