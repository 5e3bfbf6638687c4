"""Reading and listing a location, which is a local path or an `s3://` URL."""
