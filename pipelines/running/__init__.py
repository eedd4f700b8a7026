"""What every pipeline shares: the runner, the work folder, and publishing the output."""
