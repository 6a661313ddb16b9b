"""Images, videos and plots, for files and notebooks."""
