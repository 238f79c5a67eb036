"""Reports, and reading them back from event files.

`keras_initkit` exports its names. It stands apart because that package must import Keras, which takes
seconds that reading a log does not need.
"""
