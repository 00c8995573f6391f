"""The literature: its file formats, and the index that is built from them."""
