"""The Lightning modules, and one fit of one of them. Only `settings` and `arm` load no torch."""
