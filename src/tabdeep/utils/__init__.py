"""What several packages share: files, process-wide state and the user's code."""
