"""One module for each family of file formats: bytes in, tables of cells out."""
