"""Measurements that stay out of CI. Run each as `python -m benchmarks.NAME`."""
