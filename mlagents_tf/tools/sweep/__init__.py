"""Train once per seed, with this trainer or an official one, locally or on Ray."""
