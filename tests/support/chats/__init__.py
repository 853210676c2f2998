"""The chat platforms that tests run on."""
