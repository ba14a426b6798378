"""What the console's tests run on. Each server starts when it is first asked for, and serves the whole suite."""
