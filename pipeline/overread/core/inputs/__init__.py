"""From paths and frames to batches of Arrow records, whatever the job."""
