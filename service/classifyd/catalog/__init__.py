"""What users do with networks, batches, jobs and versions. Replies are ready to become JSON."""
