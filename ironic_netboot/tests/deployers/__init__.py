"""The recipes against the real deployers. Only ``make test-deployers`` runs these."""
