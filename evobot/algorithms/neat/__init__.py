"""NEAT, after Stanley and Miikkulainen (2002). Each operation acts on the arrays of a whole population at once."""
