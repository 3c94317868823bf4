"""Running graphs: the session, parameters, programs and Adam. The only private TensorFlow calls are here."""
