"""The learning algorithms, and what their trainers and optimizers share."""
