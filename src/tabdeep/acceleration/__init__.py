"""General mechanisms that speed up every algorithm. No update rule is here."""
