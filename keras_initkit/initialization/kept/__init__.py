"""Which weights `initialize` leaves alone, and why.

Keras doesn't record where a value came from. So `origins` compares each weight with what its
initializer gives, `verdicts` weighs that layer by layer, and `harm` finds the constants that must go anyway.
"""
