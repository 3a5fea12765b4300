"""The constants that several parts share. A memory of 0.8 multiplies the past by 0.8 an update."""

#: The memory for what lasts, such as a bias: about 1,000 updates.
LONG = 0.999
#: For the size of errors, which swell and shrink within a season: about 10.
MEDIUM = 0.9
#: For what passes, such as a run of good form: about 5.
SHORT = 0.8
#: The most that anything counts for, as a multiple of its typical size.
FREAK = 100.0
#: Series share their luck, so a pool counts for at most this many.
PEERS = 50.0
#: Keeps discounted sums clear of subnormal numbers, on which arithmetic is slow.
TRACE = 1e-30
