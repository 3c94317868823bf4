"""What a run holds for each behavior: acting, learning and statistics."""
