"""Sources of experience: Unity players, built-in tasks and Gymnasium."""
