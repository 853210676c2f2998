"""The database: one writer, a reader, migrations."""
