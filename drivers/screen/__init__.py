"""A monitor that shows the scenes, through a window in a child process."""
