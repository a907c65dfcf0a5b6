"""Device drivers. `Bench` finds them by name, through entry points."""
