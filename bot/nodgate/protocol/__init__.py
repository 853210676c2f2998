"""The wire models, by feature. They are the same embedded and over HTTP."""
