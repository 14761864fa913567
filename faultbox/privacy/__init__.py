"""What is private in a log. `pack` replaces it, and `reproduce` keeps it out of scenarios."""
