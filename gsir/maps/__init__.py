"""Maps of collections: their layout, the shapes worth a look, and the page. Needs no torch."""
