"""The features of (query, products, what was known at that moment), for serving and training.

`match_features` covers what follows from the query and the catalogue; `add_moment_features`
covers what changes with time: price, age, and the rates from the log. A feature matrix is
float32 with one row for each feature and one column for each product. NaN is a missing value.
"""
