"""`contrib.seq2seq`, and the unrolled decoders of `contrib.legacy_seq2seq`."""
