"""Tasks, the task cache, executors and the stages."""
