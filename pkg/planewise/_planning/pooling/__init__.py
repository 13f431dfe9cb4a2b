"""Planning of the pooling functions."""
