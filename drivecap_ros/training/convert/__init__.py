"""BDD-X and other labelled drives, turned into bags."""
