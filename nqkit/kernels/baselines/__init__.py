"""The poster's competitors. Each is a module that gives its loss when called, and can sample.

All work on standardised data: ``model(x, y)`` with x (B, d) and y (B,), and
``model.sample(x, n_samples)``, of shape (B, n_samples), from torch's random numbers.
"""
