"""Understanding: from what a shopper typed to the terms to look for."""
