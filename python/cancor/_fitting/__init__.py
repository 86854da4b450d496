"""The calls that fit rows, streams and covariances."""
