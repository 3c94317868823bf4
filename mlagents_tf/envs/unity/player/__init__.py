"""A stand-in for a Unity build, which serves a built-in task or a Gymnasium environment to any trainer."""
