"""What every back end needs in order to run its code: memory, threads and retries."""
