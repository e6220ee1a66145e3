"""`mc2 compare`: which method and how many examples serve a model best."""
