"""Which weights `initialize` leaves alone, and why.

Keras doesn't record where a value came from. So `origins` compares each weight with what its
initializer gives, and `verdicts` weighs that layer by layer. `harm` and `dormant` find the constants that
must go anyway, and `keeper` holds it all for one call.
"""
