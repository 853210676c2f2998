"""The adapter for Feishu."""
