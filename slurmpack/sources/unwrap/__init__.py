"""What surrounds an input: folders, compression, tarballs and hex dumps."""
