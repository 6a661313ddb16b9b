"""The first element of every seed. A seed is (purpose, index, the user's seed), so no two purposes share a stream."""

EVALUATE = 0
TRAINING = 1
VALIDATION = 2
UNSEEN = 3
BREEDING = 4
