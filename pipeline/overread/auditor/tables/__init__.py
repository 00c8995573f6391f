"""A batch of classifications as flat tables, and the values that follow from them."""
