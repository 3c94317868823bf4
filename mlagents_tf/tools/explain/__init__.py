"""Find by experiment why two ways of training one config differ."""
