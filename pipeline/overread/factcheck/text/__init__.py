"""Reading biomedical English by rule: its words, sentences, abbreviations and quantities."""
