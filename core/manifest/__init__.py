"""The SQLite manifest: schema, transactions, decisions and queries."""
