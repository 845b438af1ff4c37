"""Reading and checking what users pass to `fit` and `predict`."""
