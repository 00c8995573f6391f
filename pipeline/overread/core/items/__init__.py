"""From an input's records to the items of a run: their ids, their repeats, and what is stored about them."""
