"""Judge one set of training runs against another, whichever trainer wrote them."""
