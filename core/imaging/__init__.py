"""The one image loader, hashes, metadata and edits."""
