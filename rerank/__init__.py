"""Online ranking: query, candidates, features, scores, page."""
