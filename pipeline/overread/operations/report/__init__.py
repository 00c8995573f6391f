"""The one-page report: facts from the store, charts of them, and the page."""
