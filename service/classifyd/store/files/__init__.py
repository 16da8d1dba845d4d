"""Write-once files with checksums, in a folder or a bucket."""
