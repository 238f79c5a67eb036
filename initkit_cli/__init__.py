"""The commands. They import Keras only once the arguments are known to be good, so --help is instant."""
